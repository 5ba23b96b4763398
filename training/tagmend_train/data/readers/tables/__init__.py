"""Label tables: CSV, TSV, xlsx, JSON Lines and Parquet, in the shapes that people keep them in."""
