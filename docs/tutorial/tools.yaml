mcp:
  front_desk:
    command: [python, front_desk.py]
