from posixpath import normpath

import pytest

from acpmuxd.core.access.call_paths import FileSystem
from acpmuxd.core.access.shell_reads import Shell


def real_path(path):
    return normpath(path.replace("/home/p/link", "/home/state/db"))


FILES = FileSystem(real_path, ("/home/state",))
FOLDERS = {
    "/home": ["p", "state"],
    "/home/p": [".git", "a.py", "link", "src", "inner", "bare", "--pre=x.sh"],
    "/home/p/src": ["b.py"],
    "/home/p/inner": [".git"],
    "/home/p/bare": ["HEAD", "config"],
}


def reads_of(line, folder="/home/p", files=FILES):
    shell = Shell(files, lambda path: FOLDERS.get(normpath(path), []), "/home", folder)
    return shell.reads_of(line, folder)


def is_plain_read(files, folder, line):
    return reads_of(line, folder, files).is_plain(git_is_safe=True)


@pytest.mark.parametrize(
    "line",
    [
        "cat note /etc/hosts",
        """rg -n "a\\.b|c" -g '*.py' src 2>/dev/null | head -20""",
        "nl -ba f | sed -n '1,200p'",
        "git status --short && git diff; ls -la\npwd",
        "find . -name '*.py'",
        *("git show HEAD~1 HEAD^", "git branch --show-current", "git --no-pager blame a.py"),
        *(
            "rg --files | sort | uniq -c",
            "cd src && git status",
            "ls ..",
            "which git",
            "wc -l *.py",
        ),
        *(
            "grep -rn '//' src",
            "rg '..'",
            "ls | cut -d / -f1",
            "ls -R | grep py",
            "cat src/**/*.py",
        ),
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
        *(
            "git branch new",
            "git branch -D a",
            "git 'log x'",
            "sort -ro a",
            "uniq a b",
            "rg key *.sh",
        ),
        *("cd inner && git status", "cd bare; git log", "cd; cat a", "cd -", "cat l*", "rg key .*"),
        *(
            "rg -e key ..",
            "rg -- -key ..",
            "rg --files ..",
            "cat 'a",
            "uniq a",
            "sed -n '1p w x' a",
        ),
    ],
)
def test_what_may_do_more(line):
    assert not is_plain_read(FILES, "/home/p", line)


def test_a_search_of_a_folder_that_holds_the_hubs_state_is_not_plain():
    assert [is_plain_read(FILES, "/home", line) for line in ("rg key", "cat a")] == [False, True]


@pytest.mark.parametrize(
    ("line", "reaches"),
    [
        ("git commit -m 'Done? Not yet...'", False),
        ('git commit -m "$(cat <<\'EOF\'\nSay "a / b", it\'s **so**\nEOF\n)"', False),
        ("df -h / >out; echo $?", False),
        ("git grep -R key", False),
        ("mkdir -p src/{a/b,c}", False),
        ("cat '~/state/db' '../s*/db'", False),
        ("cat ~/state/db", True),
        ('cat "$HOME"/state/db', True),
        ("cat {/home/state,x}/db", True),
        ("cat **/link", True),
        ("tr a b <link", True),
        ('echo "$(cat link)"', True),
        ("ls # it's\ncat link # it's", True),
        ("timeout 5 /bin/grep >out -r key ..", True),
        ("find .. | xargs cat", True),
        ("find . -exec grep -R key {} +", True),
        ("for f in ../*/db; do cat $f; done", True),
        ("cat " + "{a,b}" * 40, True),
        ("cd a; " * 3000, True),
    ],
    ids=lambda value: str(value)[:40],
)
def test_which_lines_reach_the_hubs_files(line, reaches):
    assert reads_of(line).reaches_private_files == reaches
