"""The OpenAI Realtime protocol, as `/v1/realtime` speaks it."""
