"""Which row is the header, and the titles by which columns are known."""

import re
from pathlib import Path
from typing import NamedTuple

from tagmend.errors import TagmendError
from tagmend_train.data.readers.read_options import ReadOptions
from tagmend_train.data.readers.tables.cells import Cell, Row, is_file_name, is_filled
from tagmend_train.data.readers.tables.verdicts import parse_verdict
from tagmend_train.data.table import tidy_tag

# As `title_key` gives them; the likeliest first.
IMAGE_TITLES = (
    *("imagepath", "imgpath", "filepath", "image", "filename", "imagefile", "imagefilename", "imagename", "imgname"),
    *("path", "file", "img", "fname", "photo", "picture", "images", "imageindex", "imageid", "imgid", "photoid"),
    *("mediaid", "id", "name"),
)
LIST_TITLES = ("labels", "tags", "classes", "categories", "keywords", "findinglabels", "attributeids", "genres")
SINGLE_TITLES = ("tag", "tagname", "labelname", "classname", "class", "category", "keyword", "label", "genre", "target")
TITLE_ROWS = 50
COMMENTS = ("# ", "```")


class Header(NamedTuple):
    titles: list[str]  # 1, 2, 3 and so on if the file has no header
    row: list[Cell]  # as it stands in the file, or empty
    rows_above: int


def title_key(title: Cell) -> str:
    return re.sub(r"[\W_]", "", str(title).casefold())


def find_header(path: Path, sample: list[Row], options: ReadOptions) -> Header:
    if not sample:
        raise TagmendError(f"{path} is empty. A label file has a header such as image,labels and a row per image.")
    rows = [list(cells) for _, cells in sample]
    for cells in rows:
        while not is_filled(cells[-1]):
            cells.pop()
    first_photo = next((at for at, cells in enumerate(rows) if _names_a_photo(cells)), len(rows))
    at = 0 if sample[0][0] == 0 else _header_position(rows[:TITLE_ROWS], first_photo, options)
    if at is None or (options.no_header and sample[0][0]):
        above = first_photo if first_photo < len(rows) else 0
        return Header(_numbers(f"{path}, line {sample[above][0]}", rows[above:], options), [], above)
    titles = [tidy_tag(str(cell)) for cell in rows[at]]
    body = rows[at + 1 :]
    # R and many lists of attributes give no title to the first column, which names the rows.
    longer = sum(len(cells) == len(titles) + 1 and is_file_name(cells[0]) for cells in body)
    names_images = title_key(titles[0]) in ("", *IMAGE_TITLES, title_key(options.image_column or ""))
    if 2 * longer > len(body) and not names_images and title_key(titles[-1]) not in LIST_TITLES:
        titles.insert(0, "image")
    return Header(titles, rows[at], at)


def _names_a_photo(cells: list[Cell]) -> bool:
    is_remark = str(cells[0]).startswith(COMMENTS) or (len(cells) == 1 and " " in str(cells[0]).strip())
    return not is_remark and any(map(is_file_name, cells))


def _header_position(rows: list[list[Cell]], first_photo: int, options: ReadOptions) -> int | None:
    """Above the first photo, the row with the most telling titles, or else the last with several cells."""
    image_titles = {title_key(options.image_column)} if options.image_column else set(IMAGE_TITLES)
    tag_titles = {title_key(options.tags_column)} if options.tags_column else {*LIST_TITLES, *SINGLE_TITLES}

    def likeness(at: int) -> tuple[bool, int]:
        return not tag_titles.isdisjoint(keys[at]), len(keys[at])

    keys = [[title_key(cell) for cell in cells if is_filled(cell)] for cells in rows[:first_photo]]
    several = [at for at in range(len(keys)) if len(rows[at]) > 1]
    if titled := [at for at in several if not image_titles.isdisjoint(keys[at]) and len(keys[at]) > 1]:
        return max(titled, key=likeness)
    if first_photo < len(rows):
        return first_photo - 1 if first_photo - 1 in several else None
    return several[0] if several else 0


def _numbers(where: str, rows: list[list[Cell]], options: ReadOptions) -> list[str]:
    """Rows of a photo and its tags are two columns, however many tags there are. Other rows need --no-header."""
    widths = set(map(len, rows))
    all_verdicts = all(parse_verdict(cells[-1]) is not None for cells in rows if len(cells) > 1)
    are_lists = max(widths) <= 2 or (len(widths) > 1 and not all_verdicts)
    photos_first = all(is_file_name(cells[0]) or len(cells) == 1 for cells in rows)
    if not options.no_header and (all_verdicts or not are_lists or not photos_first):
        tags = "" if are_lists or all_verdicts else ", and number the columns of tag names as in --tags-column 2,3"
        raise TagmendError(f"{where}: there is no header. Add one, such as image,labels, or pass --no-header{tags}.")
    return [str(number + 1) for number in range(2 if are_lists else max(widths))]
