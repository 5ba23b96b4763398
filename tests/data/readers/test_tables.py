import io
import time

import openpyxl
import pytest

from tagmend.errors import TagmendError
from tagmend_train.data.readers import limits
from tagmend_train.data.readers.source import default_test_split, read_labels

PETS = {"a.jpg": {"cat", "traffic light"}, "b.jpg": {"cat"}, "c.jpg": set()}


@pytest.mark.parametrize(
    "content",
    [
        "image,labels\na.jpg,cat;traffic light\nb.jpg,cat\nc.jpg,\n",
        "image,labels\na.jpg, cat ; traffic  light ;\nb.jpg,cat;cat\nc.jpg",
        "File Name,Tags\ra.jpg,cat|traffic light\rb.jpg,cat\rc.jpg,\r",
        'image,labels\na.jpg,"cat, traffic light"\nb.jpg,cat\nc.jpg,\n',
        'image,labels\na.jpg,"cat\ntraffic light"\nb.jpg,cat\nc.jpg,\n',
        "image,labels\na.jpg,cat,traffic light\nb.jpg,cat\nc.jpg,\n",
        "image;labels\na.jpg;cat;traffic light\nb.jpg;cat\nc.jpg;\n",
        "image;labels\na.jpg;cat,traffic light\nb.jpg;cat\nc.jpg;\n",
        'sep=;\nimage;labels\na.jpg;"cat;traffic light"\nb.jpg;cat\nc.jpg;\n',
        ",image,labels\n0,a.jpg,\"['cat', 'traffic light']\"\n1,b.jpg,['cat']\n2,c.jpg,[]\n",
        "image,labels\na.jpg,['cat' 'traffic light']\nb.jpg,['cat']\nc.jpg,[]\n",
        "Photo,survey 2024\n\n,\nimage,labels,,\n\na.jpg,cat;traffic light,,\n , \nb.jpg,cat\nc.jpg,\nTotal,3\n",
        "image,labels\na.jpg,cat;traffic light\nimage,labels\nb.jpg,cat\n# checked\nc.jpg,\n",
        "a.jpg,cat;traffic light\nb.jpg,cat\nc.jpg,\n",
        "# made from a.jpg\nimage,labels\na.jpg,cat;traffic light\nb.jpg,cat\nc.jpg,\n",
        "labels,Bild\ncat;traffic light,a.jpg\ncat,b.jpg\n,c.jpg\n",
        "id,path,labels\n1,a.jpg,cat;traffic light\n2,b.jpg,cat\n3,c.jpg,\n",
        "image,tag 1,tag 2\na.jpg,cat,traffic light\nb.jpg,cat,\nc.jpg,,\n",
        "image,tag\na.jpg,cat\nb.jpg,cat\na.jpg,traffic light\nc.jpg,\n",
        "image,tag,label\na.jpg,cat,1\na.jpg,traffic light,1\nb.jpg,cat,1\nc.jpg,,\n",
        "image,cat,traffic light\na.jpg,1,1.0\nb.jpg,YES,no\nc.jpg,False,0\n",
        "image;cat;traffic light\na.jpg;1,0;1,0\nb.jpg;1,0;0,0\nc.jpg;0,0;0,0\n",
        "image,cat,traffic light\na.jpg,1,1\nb.jpg,1,-1\nc.jpg,-1,-1\n",
        ",image,cat,traffic light\n0,a.jpg,1,1\n1,b.jpg,1,0\n2,c.jpg,0,0\n",
        ",cat,traffic light\na.jpg,1,1\nb.jpg,1,0\nc.jpg,0,0\n",
        "id,image,cat,traffic light,note\n1,a.jpg,1,1,dark\n2,b.jpg,1,0,\n3,c.jpg,0,0,\n",
    ],
)
def test_spellings_of_one_table(read, tags_of, content):
    table = read(content)
    assert tags_of(table) == PETS
    assert table.tags == ("cat", "traffic light")


@pytest.mark.parametrize(
    "content",
    [
        '{"image": "a.jpg", "labels": ["cat", "traffic light"]}\n\n{"image": "b.jpg", "labels": "cat"}\n'
        '{"image": "c.jpg", "labels": null}',
        '{"image": "a.jpg", "tags": [{"tag": "cat", "score": 0.9}, {"tag": "traffic light", "score": 0.8}]}\n'
        '{"image": "b.jpg", "tags": [{"tag": "cat", "score": 0.9}]}\n{"image": "c.jpg", "tags": []}',
        '{"image": "a.jpg", "labels": {"cat": 1, "traffic light": true}}\n'
        '{"labels": {"traffic light": 0, "cat": 1}, "image": "b.jpg"}\n'
        '{"image": "c.jpg", "labels": {"cat": false, "traffic light": 0}}',
    ],
)
def test_json_lines(read, tags_of, content):
    assert tags_of(read(content, "labels.jsonl")) == PETS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("image,labels\n", "no rows"),
        ("image,labels\na.jpg,cat\n\n,dog\n", "line 4: the row has no image name"),
        ('image,labels\na.jpg,"cat\nb.jpg,dog\nc.jpg,cat\n', "line 2: a quote opens"),
        ('image,labels\na.jpg,cat\nb.jpg,"dog\nc.jpg,cat"\n', "line 3: a quote opens"),
        ("image,labels\na.jpg,cat;dog\nb.jpg,red, dark\n", "line 3: the row has more cells"),
        ("image,labels,group\na.jpg,cat,dog,site\n", "line 2: 'site' stands beyond"),
        ('image,labels\na.jpg,"red, dark"\nb.jpg,blue\n', "line 2: 'red, dark' could be one tag or several"),
        ("image,labels\na.jpg,cat\nb.jpg,cat dog\nc.jpg,dog\n", "line 3: 'cat dog' could be one tag or several"),
        ("image,cat,dog\na.jpg,1,0\nb.jpg,0,1\nc.jpg,maybe,0\n", "line 4: 'maybe' in column 'cat'"),
        ("image,cat,dog\na.jpg,1,0\nb.jpg,-1,1\n", "line 3: '-1' .* both 0 and -1"),
        ("image,cat,cat\na.jpg,1,0\n", "two columns are called 'cat'"),
        ("image,labels,labels\na.jpg,cat,dog\n", "two columns are called 'labels'"),
        ("image,,dog\na.jpg,1,0\n", "column 2 has verdicts but no name"),
        ("a.jpg,1,0\nb.jpg,0,1\n", "there is no header"),
        ("image,cat\na.jpg,1\na.jpg,0\n", "line 3: 'cat' is absent here"),
        ("image,tag,verdict\na.jpg,cat,0\na.jpg,cat,1\n", "line 2: 'cat' is absent here"),
        ("image,tag,seen\na.jpg,cat,0\na.jpg,dog,1\n", "--verdict-column"),
        ("image,tag,confidence\na.jpg,cat,0.3\na.jpg,dog,0.9\n", "--min-score"),
        ("image,tag,group\na.jpg,cat,x\na.jpg,dog,y\n", "line 2: this image has another group"),
        ("image,caption\na.jpg,a cat\n", "--tags-column"),
        ("image,caption,cat\na.jpg,a cat,\n", "--tags-column"),
        ('image,labels\na.jpg,"[1, 0, 1]"\nb.jpg,"[0, 1]"\n', "from 2 to 3 places"),
        ("what,labels\nx,cat\n", "--image-column"),
        (bytes(range(256)) * 4, "not text"),
    ],
)
def test_unclear_tables_are_refused_with_the_cause(read, content, message):
    with pytest.raises(TagmendError, match=message):
        read(content)


@pytest.mark.parametrize("name", ["labels.xlsx", "labels.parquet", "labels.jsonl", "labels.json", "labels.xls"])
def test_a_file_that_is_not_what_its_name_says(read, name):
    with pytest.raises(TagmendError, match=name):
        read("image,labels\na.jpg,cat\n", name)


def test_spaces_separate_tags_only_where_words_combine_freely(read):
    weather = ["clear forest", "clear forest road", "haze forest", "haze road water", "clear water", "cloudy"] * 2
    names = ["traffic light", "hot dog", "dog", "stop sign", "teddy bear", "bear"]
    mixed = ["car traffic light", "bus traffic light", "bus car", "bus", "car", "bus car traffic light"]

    def tags(cells, **options):
        return read("id,tags\n" + "".join(f"p{n},{cell}\n" for n, cell in enumerate(cells)), **options).tags

    assert tags(weather) == ("clear", "cloudy", "forest", "haze", "road", "water")
    assert tags(weather, tag_separator="none") == tuple(sorted(set(weather)))
    assert tags(names) == tuple(sorted(names))
    with pytest.raises(TagmendError, match="could be one tag or several"):
        tags(mixed)


def test_letter_case_is_merged_with_a_caution(read):
    content = "image,labels\na.jpg,Dog;NA\nb.jpg,dog\nc.jpg,dog\n"
    table = read(content)
    assert table.tags == ("NA", "dog")
    assert "Dog → dog" in table.cautions[0]
    assert read(content, keep_case=True).tags == ("Dog", "NA", "dog")


def test_wide_letters_and_a_full_stop_make_no_new_tag(read):
    table = read("image,labels\na.jpg,dog.;Jr.\nb.jpg,ｄｏｇ\nc.jpg,dog\n")
    assert table.tags == ("Jr.", "dog")
    assert "dog. → dog" in table.cautions[0]


def test_mixed_separators_and_repeated_rows_give_cautions(read, tags_of):
    table = read('image,labels\na.jpg,cat;dog\nb.jpg,"cat, dog"\n./a.jpg,bird\n')
    assert tags_of(table) == {"a.jpg": {"bird", "cat", "dog"}, "b.jpg": {"cat, dog"}}
    assert "'cat, dog'" in table.cautions[0]
    assert "line 4" in table.cautions[1]


def test_blank_and_unlisted_verdicts(read, tags_of):
    ticks = "image,cat,dog\na.jpg,x,\n"
    assert tags_of(read(ticks)) == {"a.jpg": {"cat", "dog?"}}
    assert "--blank absent" in read(ticks).cautions[0]
    assert tags_of(read(ticks, blank="absent")) == {"a.jpg": {"cat"}}
    pairs = "ImageID,LabelName,Confidence\na,cat,1\nb,dog,0\n"
    assert tags_of(read(pairs)) == {"a": {"cat", "dog?"}, "b": {"cat?"}}
    assert tags_of(read(pairs, blank="absent")) == {"a": {"cat"}, "b": set()}


def test_tags_may_be_called_like_columns(read):
    tags = ("group", "photo", "label", "name", "split", "tag1", "id", "tags", "value")
    table = read(f"image,{','.join(tags)}\na,1,0,1,0,1,0,1,0,1\nb,0,1,0,1,0,1,0,1,0\n")
    assert table.tags == tags
    assert table.groups is None


def test_options_name_unusual_columns(read, tags_of):
    content = "Nr,Motiv,Ort,ok,size\n007,Käse,x,1,0\n007,Tür,x,0,1\n8,Tür,y,1,1\n"
    table = read(content, image_column="nr", tags_column="Motiv", group_column="Ort", verdict_column="ok")
    assert tags_of(table) == {"007": {"Käse"}, "8": {"Käse?", "Tür"}}
    assert table.groups[0] != table.groups[1]
    assert read("image,cat,blurry\na.jpg,1,0\n", ignore_columns="blurry").tags == ("cat",)
    with pytest.raises(TagmendError, match="no column 'site' for --group-column"):
        read("image,labels\na.jpg,cat\n", group_column="site")


@pytest.mark.parametrize(
    ("saved", "named"),
    [
        ("cp1250", "cp1250"),
        ("utf-8", "utf-8-sig"),
        ("utf-8-sig", "utf-8-sig"),
        ("utf-8-sig", "cp1252"),
        ("utf-16", None),
        ("utf-16-le", "utf-16-le"),
    ],
)
def test_a_byte_order_mark_then_the_named_encoding(read, saved, named):
    assert read("image,labels\na.jpg,żółw;łąka\n".encode(saved), encoding=named).tags == ("łąka", "żółw")


def test_other_bytes_are_not_guessed_at(read):
    with pytest.raises(TagmendError, match=r"line 2: not text in UTF-8.*--encoding cp1252"):
        read("image,labels\na.jpg,żółw\n".encode("cp1250"))
    with pytest.raises(TagmendError, match="--encoding utf-16-le"):
        read("image,labels\na.jpg,cat\n".encode("utf-16-le"))
    with pytest.raises(TagmendError, match="klingon is not known"):
        read("image,labels\na.jpg,cat\n", encoding="klingon")


def test_groups(read):
    groups = read("image,labels,group\na.jpg,x,Site 1\nb.jpg,x,site 1 \nc.jpg,x,\nd.jpg,x,\ne.jpg,x,2\n").groups
    assert groups[0] == groups[1]
    assert len(set(groups)) == 4


def test_split_column(read):
    content = "image,labels,split\na.jpg,cat,Train\nb.jpg,dog,test\nc.jpg,cat,train\n"
    assert list(read(content).names) == ["a.jpg", "c.jpg"]
    assert read(content, split="test").tags == ("dog",)
    with pytest.raises(TagmendError, match="no split 'val'"):
        read(content, split="val")
    with pytest.raises(TagmendError, match="Leave out --split"):
        read("image,labels\na.jpg,cat\n", split="val")


def test_folder_of_tables(write, tmp_path):
    write("train.csv", "image,labels\na.jpg,cat\n")
    assert read_labels(str(tmp_path)).tags == ("cat",)
    write("test.csv", "image,labels\nb.jpg,dog\n")
    assert read_labels(str(tmp_path)).tags == ("cat",)
    assert default_test_split(str(tmp_path)) == "test"
    assert default_test_split(str(tmp_path / "train.csv")) is None


def test_workbooks(read, tags_of):
    def saved(book):
        book.save(file := io.BytesIO())
        return file.getvalue()

    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Labels")
    for row in (["image", "labels"], [7, 10], [8.0, "NA"]):
        sheet.append(row)
    sheet["A2"].number_format = "000"
    assert tags_of(read(saved(book), "a.xlsx")) == {"007": {"10"}, "8": {"NA"}}
    book.copy_worksheet(sheet)
    with pytest.raises(TagmendError, match="--sheet"):
        read(saved(book), "a.xlsx")
    assert len(read(saved(book), "a.xlsx", sheet="labels")) == 2


def test_limits_are_refused_quickly(read, write):
    huge = write("huge.csv")
    with huge.open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    captions = "image,labels\n" + "".join(f"{n}.jpg,a{n};b\n" for n in range(40_000))
    columns = "image," + ",".join(f"t{n}" for n in range(limits.MAX_TAGS + 1)) + "\na.jpg,1\n"
    start = time.process_time()
    with pytest.raises(TagmendError, match="limit for a label file"):
        read_labels(str(huge))
    for content in (captions, columns):
        with pytest.raises(TagmendError, match="different tags"):
            read(content)
    assert time.process_time() - start < 2


def test_pair_limit(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 3)
    with pytest.raises(TagmendError, match="2 images × 2 tags"):
        read("image,labels\na.jpg,cat\nb.jpg,dog\n")


def test_a_row_per_tag_is_told_from_a_list_with_a_repeated_row(read):
    by_tag = "".join(f"{n}.jpg,{tag}\n" for tag in ("red", "dark", '"red, dark"') for n in range(1100))
    assert read("image,label\n" + by_tag).tags == ("dark", "red", "red, dark")
    assert read('image,label\na.jpg,"red, dark"\nb.jpg,red\nb.jpg,red\n').tags == ("dark", "red")
