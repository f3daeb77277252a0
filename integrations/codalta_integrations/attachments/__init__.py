"""The text of a report as its page shows it, whatever file or field it comes in."""
