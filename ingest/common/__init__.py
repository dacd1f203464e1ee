"""Small parts that the readers share."""
