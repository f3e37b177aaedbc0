"""Makes the dashboard hold up in real terminals: slow links, few colours, odd bytes and keys that are typed ahead."""
