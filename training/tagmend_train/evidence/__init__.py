"""What labels and scores say about the truth. Pure statistics: no photo, file or model is opened here."""
