"""What the commands do besides auditing: `learn`, the reference engine and the demo."""
