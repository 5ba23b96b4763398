import pandas as pd
import pytest

from tagmend.errors import TagmendError
from tagmend_train.data.vocabulary import with_vocabulary

LABELS = "image,labels\na.jpg,Dog;2023\nb.jpg,\n"
DESCRIBED = {"c17": "a fox, asleep"}


@pytest.mark.parametrize(
    ("name", "content", "descriptions"),
    [
        ("tags.txt", "dog\nred, dark\nc17\n", {}),
        ("tags.txt", "\ufeff# mine\r\n dog \r\n\r\nred, dark\r\nc17\r\nDOG", {}),
        ("tags.csv", 'dog\n"red, dark"\nc17\n', {}),
        ("tags.csv", 'tag\ndog\n"red, dark"\nc17\n', {}),
        ("tags.csv", 'tag,description\ndog,\n"red, dark"\nc17,"a fox, asleep"\n', DESCRIBED),
        ("tags.txt", "My tags\n\nDescription;Tag\n;dog\n;red, dark\n;;\na fox, asleep;c17\n", DESCRIBED),
    ],
)
def test_the_wanted_tags_become_the_columns(read, write, name, content, descriptions):
    table = with_vocabulary(read(LABELS), write(name, content))
    assert table.tags == ("dog", "red, dark", "c17")
    assert table.labels.tolist() == [[1, -1, -1], [0, -1, -1]]
    assert table.descriptions == descriptions
    assert "'2023'" in table.cautions[-1]


@pytest.mark.parametrize("name", ["tags.csv", "tags.txt"])
@pytest.mark.parametrize("header", ["", "Tag\n"])
def test_a_name_of_two_words_stays_whole(read, write, name, header):
    wanted = write(name, f"{header}traffic light\ndog\nhot dog\n")
    assert with_vocabulary(read(LABELS), wanted).tags == ("traffic light", "dog", "hot dog")


@pytest.mark.parametrize("wanted", [["dog"], {"dog": ""}, pd.DataFrame({"tag": ["dog"], "description": [None]})])
def test_python_callers_need_no_file(read, wanted):
    assert with_vocabulary(read(LABELS), wanted).labels.tolist() == [[1], [0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "lists no tag"),
        ("dog,a pet\ncat,another\n", "Add the line tag,description"),
        ("tag,description\ndog,a pet\ndog,a sausage\n", "twice"),
        ("tag,description\ndog,a pet, alive\n", "Put quotes"),
    ],
)
def test_a_fault_is_named(read, write, content, message):
    with pytest.raises(TagmendError, match=message):
        with_vocabulary(read(LABELS), write("tags.csv", content))
