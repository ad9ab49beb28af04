"""`lazyt run`, beside `python` on the same script."""

import os
import signal
import subprocess
import sys
from textwrap import dedent

import pytest

RUN = [sys.executable, "-m", "lazyt", "run"]


@pytest.fixture
def script(tmp_path):
    """Gives a function that writes a script into a folder of its own, and returns its path."""

    def write(text):
        path = tmp_path / "project" / "script.py"
        path.parent.mkdir()
        path.write_text(dedent(text))
        return str(path)

    return write


def outcome(*command, **variables):
    done = subprocess.run(command, capture_output=True, text=True, input="typed", env=os.environ | variables)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize("ending", ["", "sys.exit(7)", "raise ValueError('bad')", "no syntax"])
def test_a_script_sees_and_ends_as_under_python(ending, script, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("mark = 'mine'")
    path = script(f"""
        import sys, sitecustomize
        print(sys.argv, sys.path, __name__, __file__, __spec__, dir(), input(), sitecustomize.mark)
        {ending}
    """)
    arguments = [path, "--", "--help", "-x", "a b", "--version", "--"]
    assert outcome(*RUN, *arguments, PYTHONPATH=str(tmp_path)) == outcome(
        sys.executable, *arguments, PYTHONPATH=str(tmp_path)
    )


def test_torch_is_lazyt_and_nothing_else(script):
    path = script("""
        import importlib, sys
        import torch.nn.functional as F
        import torch, torch.backends.cudnn as cudnn, torch.cuda
        from torch import nn
        from torch.nn.functional import relu
        import lazyt

        assert (torch, nn, F, cudnn) == (lazyt, lazyt.nn, lazyt.nn.functional, lazyt.backends.cudnn)
        assert (F.__name__, F.__spec__.name) == ("lazyt.nn.functional",) * 2
        for name in ("torch.onnx", "torch.nn.qqqq.more", "torch._C", "torch._ops"):
            try:
                importlib.import_module(name)
            except ModuleNotFoundError as error:
                assert "torch is lazyt, which lacks this module" in str(error)
            else:
                raise AssertionError(name)
        assert all(m.__name__.startswith("lazyt") for name, m in sys.modules.items() if name[:5] == "torch")
        print(relu(torch.tensor([-1, 2])))
    """)
    assert outcome(*RUN, path) == (0, "tensor([0, 2])\n", "")


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_workers_get_lazyt_too(method, script):
    path = script("""
        import multiprocessing, sys
        import torch

        def work(x):
            return torch.__name__, x

        if __name__ == "__main__":
            with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
                print(pool.apply(work, [torch.tensor([1])]))
    """)
    assert outcome(*RUN, path, method) == (0, "('lazyt', tensor([1]))\n", "")


def test_ctrl_c_reaches_the_script(script):
    path = script("""
        import signal, time
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
        print("ready", flush=True); time.sleep(60)
    """)
    with subprocess.Popen([*RUN, path], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        errors = process.stderr.read()
    assert process.returncode == -signal.SIGINT
    assert errors.endswith("KeyboardInterrupt\n") and errors.count("File ") == 1


@pytest.mark.parametrize(
    ("arguments", "problem"), [([], "a script is required"), (["absent.py"], "absent.py")]
)
def test_a_missing_script_is_a_usage_error(arguments, problem):
    status, _, errors = outcome(*RUN, *arguments)
    assert (status, problem in errors, errors.count("\n")) == (2, True, 1)
