"""Values for CSV files that people open in a spreadsheet."""


def as_cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, str):
        value = value.replace("\r", " ")
        if value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith("\t"):
            return f"'{value}"
    return value
