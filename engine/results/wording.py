"""Small pieces of the sentences beneath tables."""


def signed(points: float, decimals: int) -> str:
    """Zero has no sign, also where it is the rounding of something else."""
    text = f"{points:+.{decimals}f}"
    return text[1:] if float(text) == 0 else text.replace("-", "−")


def add_arms(purpose: str, *arms: str) -> str:
    return (
        f"For {purpose}, add or finish the {'arm' if len(arms) == 1 else 'arms'} {' and '.join(arms)}, with the same "
        "settings, languages and seeds. Launch the study again with more arms: what is trained is reused."
    )
