"""The magics, in a real kernel."""

import sys
import tempfile

import pytest
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import KernelManager


@pytest.fixture(scope="module")
def cell():
    # A port could be taken before the kernel binds it, and a socket's path must be short.
    folder = tempfile.TemporaryDirectory()
    manager = KernelManager(transport="ipc", ip=f"{folder.name}/socket")
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    manager._kernel_spec = KernelSpec(argv=argv)
    manager.start_kernel()
    client = manager.client()
    client.start_channels()

    def run(code):
        """What the cell put out, by MIME type or stream, and any traceback."""
        outputs = {}

        def collect(message):
            content = message["content"]
            if message["msg_type"] == "stream":
                outputs[content["name"]] = outputs.get(content["name"], "") + content["text"]
            elif message["msg_type"] == "error":
                outputs["error"] = content["traceback"]
            outputs.update(content.get("data", {}))

        client.execute_interactive(code, output_hook=collect, stop_on_error=False)
        return outputs

    try:
        client.wait_for_ready()
        assert run("%load_ext lambeth") == {}
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
        folder.cleanup()


def test_a_cell_shows_its_last_value_and_keeps_its_definitions(cell):
    assert cell('%%lambeth\n(def x 1/2) (println "hi")') == {"stdout": "hi\n"}
    assert cell('%%lambeth\n{:x x :s "$x"}') == {"text/plain": '{:x 1/2, :s "$x"}'}
    assert cell("%%lambeth\n(range)")["text/plain"].endswith("99 ...)")
    assert cell("x = 9\nvalue = %lambeth {:a [x]}\nvalue")["text/plain"].startswith("{'a': [")


def test_values_cross_both_ways_and_a_posterior_is_a_table(cell):
    cell("my_ys = [1.0, 2.0]")
    outputs = cell(
        "%%lambeth -i my-ys -o fit --seed 1\n"
        "(def fit (let [mu (sample (normal 0 1))]\n"
        '  (doseq [y my-ys] (observe (normal mu 1) y)) {"<b>" mu}))\nfit'
    )
    assert "<table" in outputs["text/html"]
    assert "&lt;b&gt;" in outputs["text/html"]
    assert float(cell("fit.mean('<b>')")["text/plain"]) == pytest.approx(1, abs=0.1)
    assert cell("lisp = %lambeth\nlisp.eval('my-ys')")["text/plain"] == "[1.0, 2.0]"


def test_a_plot_is_a_picture(cell):
    assert cell("%%lambeth\n(histogram [1 2 2 3])")["image/png"].startswith("iVBOR")


def test_errors_and_warnings_are_the_languages_own(cell):
    message, line, caret = cell("%%lambeth\n1\n(+ 1 oops)")["error"]
    assert ":2:6: oops is not defined" in message
    assert caret.index("^") == line.index("oops")
    assert "no Python variable absent" in cell("%%lambeth -i absent\n1")["stderr"]
    [warning] = cell("%%lambeth\n(if (sample (bernoulli 0.5)) 1 2)")["stderr"].splitlines()
    assert warning.startswith("warning: <cell")
