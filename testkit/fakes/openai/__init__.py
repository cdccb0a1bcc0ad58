"""A strict fake OpenAI server on loopback, built from the SDK's types and documented errors."""
