"""The built-in skills: the time and date, arithmetic, and declining unsupported requests."""
