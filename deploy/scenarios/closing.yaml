# Compose mounts this folder, so a file added here can be used at once.
name: closing
greeting: We close in five minutes.
instructions: |
  The building is about to close. Answer briefly, and wish the person a good evening.
