"""The grammar that reads an utterance as the answer to one question."""
