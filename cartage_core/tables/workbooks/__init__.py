"""What the readers of workbooks share: cells as they are stored, their text, and the table on a sheet."""
