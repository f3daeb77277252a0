"""Formats that give only the position of each word: PDF and scans."""
