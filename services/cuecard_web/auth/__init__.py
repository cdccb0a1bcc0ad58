"""Tokens, sign-in codes, permissions and quotas."""
