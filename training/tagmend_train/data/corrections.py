def apply_corrections(table, file):
    raise NotImplementedError
