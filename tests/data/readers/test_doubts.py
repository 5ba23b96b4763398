"""Where two readings are possible, the reader stops, and the flags that it names give the right labels."""

import argparse
import json
import shlex

import pytest

from tagmend.errors import TagmendError
from tagmend_train.data.readers.read_options import ReadOptions, add_read_arguments, read_flags
from tagmend_train.data.readers.source import read_labels
from tagmend_train.data.table import PRESENT

OWL_AND_ELK = {"a.jpg": {"owl"}, "b.jpg": {"elk"}}
PAIRS = {"a.jpg": {"owl", "elk"}, "b.jpg": {"elk", "ant"}}
SCORES = "image,tag,score\na.jpg,owl,0.9\na.jpg,elk,0.1\nb.jpg,owl,0.2\nb.jpg,elk,0.7\n"
TWO_PHOTOS = "front,back,wet,front tags,back tags\na.jpg,c.jpg,1,['owl'],['elk']\nb.jpg,d.jpg,0,['elk'],[]\n"


def read_after_asking(path, flags):
    """The table as read with `flags`, each of which the refusal without them has to name."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--split")
    add_read_arguments(parser)
    if flags:
        with pytest.raises(TagmendError) as refusal:
            read_labels(path)
        assert all(word in str(refusal.value) for word in flags.split() if word.startswith("--"))
    args = parser.parse_args(shlex.split(flags))
    return read_labels(path, args.split, ReadOptions(**read_flags(args)))


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        ("image,tag,kept\na.jpg,owl,yes\nb.jpg,owl,no\n", "--verdict-column kept", {"a.jpg": {"owl"}, "b.jpg": set()}),
        ("image,tag,dark\na.jpg,owl,yes\nb.jpg,elk,no\n", "--ignore-columns dark", OWL_AND_ELK),
        (
            "image,tag,status\na.jpg,owl,Approved\nb.jpg,owl,Rejected\nc.jpg,owl,pending\n",
            "--verdict-column status",
            {"a.jpg": {"owl"}, "b.jpg": set(), "c.jpg": {"owl?"}},
        ),
        (
            "image,tags,approved\na.jpg,owl;elk,1\nb.jpg,owl;elk,0\n",
            "--verdict-column approved",
            {"a.jpg": {"owl", "elk"}, "b.jpg": set()},
        ),
        ("image,class,owl,elk\na.jpg,bird,1,0\nb.jpg,deer,0,1\n", "--ignore-columns class", OWL_AND_ELK),
        (SCORES, "--min-score 0.5", OWL_AND_ELK),
        (SCORES.replace("0.", ""), "--min-score 5", OWL_AND_ELK),
        (SCORES.replace("score", "p"), "--verdict-column p --min-score 0.5", OWL_AND_ELK),
        ("image,owl,elk\na.jpg,0.9,0.2\nb.jpg,0.1,0.8\n", "--min-score 0.5", OWL_AND_ELK),
        ("image,labels\na.jpg,owl:0.9;elk:0.1\nb.jpg,elk (80%)\n", "--min-score 0.5", OWL_AND_ELK),
        ("image,labels\na.jpg,\"[('owl', 0.9), ('elk', 0.1)]\"\nb.jpg,['elk']\n", "--min-score 0.5", OWL_AND_ELK),
        ("image,labels\na.jpg,owl:95;elk:20\nb.jpg,elk:80\n", "--min-score 50", OWL_AND_ELK),
        ("image,labels,scores\na.jpg,owl;elk,1;0.9\nb.jpg,elk;ant,1;1\n", "--ignore-columns scores", PAIRS),
        ("image,labels\na.jpg,[old;owl\n", "--literal-tags", {"a.jpg": {"[old", "owl"}}),
        ("image,labels\na.jpg,'owl';'elk'\n", "--literal-tags", {"a.jpg": {"'owl'", "'elk'"}}),
        (TWO_PHOTOS, "--image-column front --tags-column 'front tags'", OWL_AND_ELK),
        ("image,mask,owl,elk\na.jpg,m.png,1,0\nb.jpg,n.png,0,1\n", "--ignore-columns mask", OWL_AND_ELK),
        ("image,labels\na.jpg,owl\n,ant\nb.jpg,elk\n", "--image-column image", OWL_AND_ELK),
        (
            "nr,cover,tags\n7,a.jpg,owl\n8,b.jpg,\n9,,elk\n",
            "--image-column nr",
            {"7": {"owl"}, "8": set(), "9": {"elk"}},
        ),
        ("x1,owl;elk\nx2,elk\n", "--no-header", {"x1": {"owl", "elk"}, "x2": {"elk"}}),
        ("a.jpg,1,0\nb.jpg,0,1\n", "--no-header", {"a.jpg": {"2"}, "b.jpg": {"3"}}),
        ("a.jpg 0\nb.jpg 1\n", "--no-header", {"a.jpg": {"0"}, "b.jpg": {"1"}}),
        ("a.jpg,owl,elk\nb.jpg,elk,ant\n", "--no-header --tags-column 2,3", PAIRS),
        ("image,first,second\na.jpg,owl,elk\nb.jpg,elk,ant\n", "--tags-column first,second", PAIRS),
        ("image,owl,elk\na.jpg,1,0\nb.jpg,-1,\n", "--minus-one unknown", {"a.jpg": {"owl"}, "b.jpg": {"owl?", "elk?"}}),
        ("image,owl,elk\na.jpg,1,0\nb.jpg,-1,1\n", "--minus-one absent", OWL_AND_ELK),
        (
            'image,labels\na.jpg,"owl,elk"\nb.jpg,"elk,ant"\nc.jpg,R&amp;B\n',
            "--tag-separator ,",
            PAIRS | {"c.jpg": {"R&amp;B"}},
        ),
        (
            'image,labels\na.jpg,"owl,elk"\nb.jpg,"elk,ant"\nc.jpg,owl|ant\n',
            "--tag-separator any",
            PAIRS | {"c.jpg": {"owl", "ant"}},
        ),
        (
            'image,keywords\na.jpg,"Bird|Owl, At|Sea"\nb.jpg,"Bird|Jay, At|Home"\n',
            "--tag-separator ,",
            {"a.jpg": {"Bird|Owl", "At|Sea"}, "b.jpg": {"Bird|Jay", "At|Home"}},
        ),
        (
            "image,labels\nx.jpg,R&amp;B\n" + "".join(f"{n}.jpg,t{n}\n" for n in range(10)),
            "--tag-separator none",
            {"x.jpg": {"R&amp;B"}} | {f"{n}.jpg": {f"t{n}"} for n in range(10)},
        ),
        ("image,labels,split\na.jpg,owl,train\nb.jpg,elk,\nc.jpg,ant,test\n", "--blank-split train", OWL_AND_ELK),
        ("image,labels,split\na.jpg,owl,tr\nb.jpg,elk,tr\nc.jpg,ant,test\n", "--split tr", OWL_AND_ELK),
        ("image,labels,split\na.jpg,owl,train\nb.jpg,elk,rest\nc.jpg,ant,test\n", "--split train,rest", OWL_AND_ELK),
        ("image,labels,split\na.jpg,owl,0\nb.jpg,elk,0\nc.jpg,ant,1\n", "--split 0", OWL_AND_ELK),
        ("image,labels,use\na.jpg,owl,train\nb.jpg,elk,train\nc.jpg,ant,test\n", "--split-column use", OWL_AND_ELK),
    ],
)
def test_the_named_flags_settle_it(write, tags_of, content, flags, expected):
    assert tags_of(read_after_asking(write("labels.csv", content), flags)) == expected


def test_columns_that_cannot_change_the_result_are_only_reported(read, tags_of):
    table = read("image,url,labels,dark\na.jpg,https://x.org/a.jpg,owl;elk,1\nb.jpg,https://x.org/b.jpg,elk;ant,0\n")
    assert (tags_of(table), table.cautions) == (PAIRS, ("Columns that were not used: 'url', 'dark'",))


def test_taggings_are_read_back(read, write, tags_of):
    assert tags_of(read("image,labels,error,score:owl\na.jpg,owl,,0.4\nb.jpg,elk,,0.1\n")) == OWL_AND_ELK
    results = 'image,labels,error\n../a.jpg,"red, dark",\n../b.jpg,,cannot open c.jpg\n'
    assert tags_of(read(results)) == {"../a.jpg": {"red, dark"}, "../b.jpg": set()}
    line = '{"image": "a.jpg", "tags": [{"tag": "owl", "score": 0.4}]}'
    assert tags_of(read_after_asking(write("tags.jsonl", line), "--min-score 0")) == {"a.jpg": {"owl"}}


def test_every_row_is_accounted_for(read):
    rows = "a.jpg,owl,train\n# checked\nimage,labels,split\n,elk,train\nb.jpg,elk,test\nTotal,3,\n"
    assert (
        "Rows: 1 read, 6 left out (1 above the header, 1 with a comment, 1 with the header again, 1 with a total, "
        "1 with no image name, 1 of other splits)"
    ) in read("Spring survey\nimage,labels,split\n" + rows, image_column="image").notes


SETTLING_FLAGS = {
    "uncertain-and-blank.csv": "--minus-one unknown",
    "headerless-ids.csv": "--no-header",
    "two-photos-per-row.csv": "--image-column Left-Photo --tags-column 'Left Text'",
    "observations-with-event-rows.csv": "--image-column mediaID",
    "blank-url-beside-id.csv": "--image-column bookId",
    "accepted-column.csv": "--verdict-column accepted",
    "score-column.csv": "--min-score 0.5",
    "split-partly-blank.csv": "--blank-split train",
    "split-blank-or-test.csv": "--blank-split train",
    "split-odd-names.csv": "--split tr",
    "keyword-hierarchy.csv": "--tag-separator ,",
    "one-stray-semicolon.csv": "--tag-separator ,",
}


def test_files_in_the_shapes_of_other_projects(real_data):
    folder = real_data / ".." / "cases"
    if not folder.is_dir():
        pytest.skip("there is no folder of cases beside the real test data")
    for case in map(json.loads, (folder / "expected.jsonl").read_text().splitlines()):
        flags = SETTLING_FLAGS.get(case["file"], "")
        assert case["must"] in ("read or ask", "ask" if flags else "read"), case
        table = read_after_asking(folder / case["file"], flags)
        found = {"images": len(table), "positives": table.count(PRESENT).sum(), "tags": len(table.tags)}
        assert case | found | {"names": list(table.tags)} == found | {"names": list(table.tags)} | case
