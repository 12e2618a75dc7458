"""Finding the table, its numbers and its dates among the cells of a text file or sheet."""
