"""The page on which coders check, correct and sign the codes."""
