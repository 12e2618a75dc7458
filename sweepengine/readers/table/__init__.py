"""From a table to series: which columns are time, ids and values."""
