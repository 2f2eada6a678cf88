"""The formats of screenshots and the paper of PDFs."""

IMAGE_FORMATS = ("bmp", "gif", "jpg", "jpeg", "png", "tif", "tiff")

# Width and height in millimetres.
PAPERS = {
    "A0": (841, 1189),
    "A1": (594, 841),
    "A2": (420, 594),
    "A3": (297, 420),
    "A4": (210, 297),
    "A5": (148, 210),
    "A6": (105, 148),
    "Letter": (215.9, 279.4),
    "Legal": (215.9, 355.6),
    "Tabloid": (279.4, 431.8),
    "Ledger": (431.8, 279.4),
}
