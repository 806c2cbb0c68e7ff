from posixpath import normpath

import pytest

from acpmuxd.core.access.call_paths import FileSystem
from acpmuxd.core.access.shell_reads import is_plain_read


def real_path(path):
    return normpath(path.replace("/home/p/link", "/home/state/db"))


FILES = FileSystem(real_path, ("/home/state",))


@pytest.mark.parametrize(
    "line",
    [
        "cat note /etc/hosts",
        """rg -n "a\\.b|c" -g '*.py' src 2>/dev/null | head -20""",
        "nl -ba f | sed -n '1,200p'",
        "git status --short && git diff; ls -la\npwd",
        "find . -name '*.py'",
    ],
)
def test_a_plain_read(line):
    assert is_plain_read(FILES, "/home/p", line)


@pytest.mark.parametrize(
    "line",
    [
        *("cat ../state/db", "cat link", "grep -r key ..", "grep -flink x", "grep --file=link x"),
        *("cat ../s*/db", "cat ~/x", "cat $HOME", 'cat "$(x)"', "cat `x`", "cat <link", "cat a >b"),
        *("cat ../st'at'e/db", "cat ../st\\ate/db", "cat /proc/1/environ", "cat a & x", "A=1 cat"),
        *("cd .. && cat state/db", "python x", "./cat a", "cat a; x", "cat ../{state,p}/db"),
        *("grep -nR key", "rg -L key", "rg --pre=x key", "find . -exec x ';'", "git -C .. diff"),
        *("sed -n '1r link' a", "sed -n 1p -f x a", "git push"),
    ],
)
def test_what_may_do_more(line):
    assert not is_plain_read(FILES, "/home/p", line)


def test_a_search_of_a_folder_that_holds_the_hubs_state_is_not_plain():
    assert [is_plain_read(FILES, "/home", line) for line in ("rg key", "cat a")] == [False, True]
