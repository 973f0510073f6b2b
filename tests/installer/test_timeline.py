from xml.etree import ElementTree

import hpcstack
from tests.helpers.toys import TOUCH
from tests.installer.watching import awaiting, install, refusal


def diamond(toys):
    """`slow` cannot end before `quick` has."""
    toys.recipe("base"), toys.recipe("quick", depends=["base"])
    late = awaiting(f"ls {toys.root}/opt/quick-*/.hpcstack/receipt.json")
    toys.recipe("slow", depends=["base"], run=f"{late}; sleep 0.1; {TOUCH}")
    toys.recipe("top", depends=["quick", "slow"])


def test_the_critical_path_is_the_chain_that_ended_last(toys):
    diamond(toys)
    install("top")
    path = [lane.label for lane in hpcstack.timeline().critical_path]
    assert path == ["downloads", "base@1.0", "slow@1.0", "top@1.0"]
    drawn = toys.run("timeline", env={"COLUMNS": "70"}).out.splitlines()
    assert [line[:9] for line in drawn if "@1.0  " in line and "*" in line] == [
        "* base@1.",
        "* slow@1.",
        "* top@1.0",
    ]
    assert max(len(line) for line in drawn[:-1]) <= 70 and "critical path" in drawn[-1]
    picture = ElementTree.fromstring(toys.run("timeline", "--svg").out)
    assert any(each.text.startswith("slow@1.0: build") for each in picture.findall(".//{*}title"))


def test_a_failure_is_drawn_and_an_idle_install_leaves_the_timeline(toys):
    assert "nothing has been built" in toys.fails("timeline")
    toys.recipe("good"), toys.recipe("bad", depends=["good"], run="false")
    refusal("bad"), install("good")
    lanes = hpcstack.timeline().lanes
    assert [(each.label, each.outcome) for each in lanes[1:]] == [
        ("good@1.0", "installed"),
        ("bad@1.0", "failed"),
    ]


def test_a_build_is_estimated_from_an_earlier_one_that_is_gone(toys):
    toys.recipe("app", ["1.0", "2.0"]), toys.recipe("other")
    assert "about" not in toys.run("install", "app@1.0").err
    install("other"), hpcstack.uninstall("app")
    assert "takes about" in toys.run("install", "app@2.0").err


def test_a_damaged_timeline_stops_no_install(toys):
    toys.recipe("app"), toys.configure()
    (toys.root / "timeline.json").write_text("{")
    install("app")
    assert hpcstack.timeline().roots == ("app@1.0",)


def test_a_build_that_only_went_on_with_its_checks_is_no_estimate(toys):
    toys.recipe("app", checks=[{"run": "false"}])
    refusal("app")
    toys.recipe("app", checks=[{"run": "true"}])
    install("app")
    assert hpcstack.timeline().earlier == {}
