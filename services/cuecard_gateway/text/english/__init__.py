"""Spells out the numbers, signs and abbreviations of English text."""
