"""What a table tells its reader to add, where runs are missing."""


def add_arms(purpose: str, *arms: str) -> str:
    return (
        f"For {purpose}, add or finish the {'arm' if len(arms) == 1 else 'arms'} {' and '.join(arms)}, with the same "
        "settings, languages and seeds. Launch the study again with more arms: what is trained is reused."
    )
