"""--notify, against a server on loopback."""

import pytest

from clusters import hook_without_cluster
from cordon_runs import Runs
from webhook import SECRET, listening


@pytest.fixture
def server():
    with listening() as server:
        yield server


@pytest.fixture
def runs(tmp_path):
    return Runs(tmp_path / "sweep.db")


@pytest.fixture
def hook(tmp_path, runs, server):
    def notify(*words, **options):
        settings = {"FABSWEEP_NOTIFY_URL": server.url}
        done = hook_without_cluster(tmp_path, "--db", runs, *words, env=settings, **options)
        stored = "".join(path.read_text() for path in tmp_path.glob("*.notified"))
        assert SECRET not in done.stdout + done.stderr + stored
        return done

    return notify


def test_posts_only_when_findings_change(runs, hook, server):
    nights = [((), 380, 0), (("gpu3",), 380, 1), (("gpu3",), 377, 1), (("gpu4",), 380, 2)]
    for slow, gbps, posts in [*nights, ((), 380, 3), ((), 380, 3)]:
        runs.sweep(*slow, gbps=gbps)
        hook("--notify", server.url)
        assert len(server.posts) == posts
    first = server.posts[0]
    assert (first["path"], first["Content-Type"]) == (f"/hooks/{SECRET}", "application/json")
    assert first["Authorization"] == "Basic Ym90OlQwUC1zM2NyZXQ="
    assert first["verdict"]["stragglers"][0]["node"] == "gpu3" and not first["apply"]
    assert "gpu3: would cordon" in first["text"]


def test_posts_every_refusal_and_failure(runs, hook, server):
    runs.sweep("gpu3")
    runs.sql("UPDATE nodes SET name = '<!channel>' WHERE name = 'gpu3'")
    hook("--max-nodes", "0", expect=4)
    hook("--max-nodes", "0", expect=4)
    hook("--apply", expect=5)
    assert [post["outcome"] for post in server.posts] == ["refused", "refused", "failed"]
    assert "--max-nodes 0" in server.posts[0]["errors"][0]
    assert "&lt;!channel&gt;" in server.posts[0]["text"] and "<" not in server.posts[0]["text"]


@pytest.mark.parametrize("status, why", [(500, "status 500"), (302, "302"), (None, "no answer")])
def test_a_failed_post_is_reported_and_tried_again(runs, hook, server, status, why):
    runs.sweep("gpu3")
    server.status = status
    assert why in hook("--timeout", "60s" if status else "1s", expect=5).stderr
    server.status = 200
    hook()
    assert len(server.posts) == 2


def test_mistakes_do_not_show_the_url(runs, hook, server):
    runs.sweep("gpu3")
    for words in (["--notfy", server.url], ["--notify", server.url + " x"], [f"--n={server.url}"]):
        hook(*words, expect=2)
    hook("--notify", f"http://127.0.0.1:{SECRET}/", expect=2)
    assert "TLS failed" in hook("--notify", server.url.replace("http", "https"), expect=5).stderr
    assert not server.posts


def test_never_overwrites_another_file_with_its_state(runs, hook, server):
    runs.sweep("gpu3")
    before = runs.path.read_bytes()
    assert "will be posted again" in hook("--notify-state", runs).stderr
    assert len(server.posts) == 1 and runs.path.read_bytes() == before
