"""The built-in llama.cpp server and its supervision."""
