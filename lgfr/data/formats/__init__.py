"""One reader per file format. Each yields blocks of the columns asked for."""
