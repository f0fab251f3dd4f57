"""When a server takes a changed configuration, and what becomes of its plugins."""

import json
from types import SimpleNamespace

import pytest
from prometheus_client import CollectorRegistry

from karmada_sched import ConfigError
from karmada_sched.services.reloading import Reloader
from karmada_sched.services.settings import PluginFlags
from karmada_sched.testing import configuration

PLUGINS = """
import dataclasses, logging
from karmada_sched import hookimpl

@dataclasses.dataclass
class Noisy:
    word: str = "default"

    @hookimpl
    def start_plugin(self):
        if self.word == "broken":
            raise OSError("no connection")
        logging.getLogger("life").warning("start %s", self.word)

    @hookimpl
    def close_plugin(self):
        logging.getLogger("life").warning("close %s", self.word)

    @hookimpl
    def filter_clusters(self): ...
"""


def saying(word, **more):
    return json.dumps(configuration({"Noisy": {"word": word}}) | more)


class Server:
    def __init__(self, folder, caplog, text):
        self.path, self._caplog = folder / "config.yaml", caplog
        if text:
            self.path.write_text(text)
        self.now, self.switches, self.exits, self.refusal = 0, 0, [], None
        self.metrics = CollectorRegistry()
        self.reloader = Reloader(PluginFlags(None, (), "*", None, ""))
        process = SimpleNamespace(metrics=self.metrics, at_exit=self.exits.append)
        self.reloader.start_plugins(process, templates=True)

    def live(self, seconds):
        for _ in range(seconds):
            self.now += 1
            self.reloader.look(self._switch, lambda: self.now)

    def _switch(self, configuration, registry):
        if self.refusal:
            raise self.refusal
        self.switches += 1

    @property
    def life(self):
        return [each.message for each in self._caplog.records if each.name == "life"]

    @property
    def is_up_to_date(self):
        return self.metrics.get_sample_value("karmada_sched_config_up_to_date") == 1


@pytest.fixture
def start(tmp_path, caplog, monkeypatch):
    monkeypatch.setenv("KARMADA_SCHED_DIR", str(tmp_path))
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins/noisy.py").write_text(PLUGINS)
    return lambda text=None: Server(tmp_path, caplog, text)


def test_new_arguments_start_a_new_plugin_and_the_old_one_is_closed_later(start):
    server = start(saying("old"))
    server.path.write_text(saying("new"))
    server.live(2)
    assert server.life == ["start old", "start new"]
    server.live(100)
    assert (server.life[2:], server.switches) == (["close old"], 1)
    server.exits.pop()()
    assert server.life[3:] == ["close new"]


def test_a_plugin_whose_arguments_are_the_same_goes_on_running(start):
    server = start(saying("old"))
    for n in range(3):
        server.path.write_text(saying("old", members=[{"cluster": f"c{n}"}]))
        server.live(20)
    assert (server.life, server.switches) == (["start old"], 3)
    server.exits.pop()()
    assert server.life == ["start old", "close old"]


def test_a_file_that_is_briefly_missing_or_half_written_goes_unnoticed(start, caplog):
    server = start(saying("old"))
    server.path.unlink()
    server.live(1)
    server.path.write_text("apiVersion: karmada-sched/v1\nkind: SchedulerConfiguration\n")
    server.live(1)
    server.path.write_text(saying("old"))
    server.live(5)
    assert (server.switches, server.is_up_to_date) == (0, True)
    assert "stays in force" not in caplog.text


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (None, "is missing"),
        ("", "found 0 objects"),
        (saying("old")[:-9], "config.yaml"),
        (saying("old", profils=[]), "profils"),
        (json.dumps(configuration({"Noisy": {"wort": 1}})), "wort"),
        (saying("broken"), "no connection"),
    ],
)
def test_a_bad_file_leaves_the_old_in_force_and_says_so_once(start, caplog, text, why):
    server = start(saying("old"))
    server.path.unlink()
    if text is not None:
        server.path.write_text(text)
    server.live(200)
    (line,) = (each for each in caplog.messages if "stays in force" in each)
    assert why in line
    assert (server.life, server.switches, server.is_up_to_date) == (["start old"], 0, False)
    caplog.set_level("INFO")
    server.path.write_text(saying("old"))
    server.live(200)
    assert (server.switches, server.is_up_to_date) == (0, True)
    assert caplog.text.count("config.yaml is the configuration in force again") == 1


def test_what_the_server_refuses_is_closed_and_tried_again_later(start):
    server = start(saying("old"))
    server.refusal = ConfigError("a member is down")
    server.path.write_text(saying("new"))
    server.live(10)
    assert (server.life[1:], server.is_up_to_date) == (["start new", "close new"], False)
    server.refusal = None
    server.live(60)
    assert (server.switches, server.is_up_to_date) == (1, True)


def test_a_file_may_appear_in_the_default_folder(start):
    server = start()
    server.live(5)
    server.path.write_text(saying("new"))
    server.live(2)
    assert (server.life, server.is_up_to_date) == (["start default", "start new"], True)


def test_a_file_that_it_names_is_followed_too(start, tmp_path):
    (named := tmp_path / "east.yaml").write_text("one")
    server = start(saying("old", members=[{"cluster": "e", "schedulerConfiguration": "east.yaml"}]))
    server.live(5)
    named.write_text("two")
    server.live(5)
    assert server.switches == 1
