"""The examples that post letters, each run from its file while the receiver is stopped."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from string import Template
from urllib.parse import quote

import pytest
import yaml
from harness import BIN, PATIENCE, ROOT

EXAMPLES = ROOT / "Examples"
HOST = os.uname().nodename


class Job:
    """A machine that has dyad and a send key, and the receiver that made the key."""

    def __init__(self, lab, relay):
        self.receiver, self.folder = lab.home(), lab.path("a job's 100% ")
        self.key = self.receiver.run("key", "create", "job", "--relay", relay.address).stdout
        self.receiver.run("stop")
        self.folder.mkdir()
        self.key_file = self.folder / "send-key"
        self.key_file.write_text(self.key)

    def run(self, *words, input="", **env):
        env = {"PATH": f"{BIN}:{EXAMPLES}:{self.folder}:/usr/bin:/bin", "HOME": str(self.folder), **env}
        return subprocess.run(
            words, env=env, cwd=self.folder, input=input, capture_output=True, text=True, timeout=PATIENCE
        )

    def letters(self, count):
        """Those that it posted, which must be all."""
        letters = self.receiver.json("recv", "--count", count, "--timeout", PATIENCE)
        assert self.receiver.json("recv") == []
        assert all(letter["contact"] == "job" and letter["send_key"] for letter in letters)
        return {letter["text"]: letter.get("from") for letter in letters}


@pytest.fixture
def job(lab, relay):
    return Job(lab, relay)


def test_the_unit_is_valid_and_its_command_posts_which_unit_failed(lab, job):
    """No systemd runs here. systemd-analyze reads the units, and the test supplies the variables that systemd would."""
    template = Path(shutil.copy(EXAMPLES / "dyad-alert@.service", lab.root))
    [advice] = re.findall(r"^# +(OnFailure=.*)", template.read_text(), re.M)
    (watched := lab.root / "db-backup.service").write_text(f"[Unit]\n{advice}\n[Service]\nExecStart=false\n")

    def verify(unit, level):
        return job.run("systemd-analyze", "verify", "--man=no", unit, SYSTEMD_LOG_LEVEL=level)

    [name] = re.findall(r"^\s*OnFailure: (\S+)", verify(watched, "debug").stdout, re.M)
    # systemd looks for programs only where they are installed.
    complaints = verify(lab.root / name, "info").stderr.splitlines()
    assert [line for line in complaints if "Command dyad is not executable" not in line] == []

    [credential] = re.findall(r"^LoadCredential=(.*):", template.read_text(), re.M)
    (credentials := lab.path("credentials")).mkdir()
    shutil.copy(job.key_file, credentials / credential)
    env = {"CREDENTIALS_DIRECTORY": str(credentials), "MONITOR_SERVICE_RESULT": "exit-code", "MONITOR_EXIT_STATUS": "7"}
    [line] = re.findall(r"Command Line: (.*)", verify(lab.root / name, "debug").stdout)
    words = [Template(word.replace("\\$", "$")).substitute(env) for word in shlex.split(line)]
    done = job.run(*words, HOME="/nonexistent", **env)
    assert (done.returncode, done.stderr) == (0, "")
    assert job.letters(1) == {"db-backup.service failed: exit-code, status 7": HOST}


def test_the_cron_job_posts_a_failure_and_prints_it_only_if_it_cannot(job, relay):
    [line] = re.findall(r"^# +0 3 \* \* \* (.*)", (EXAMPLES / "post-on-failure.sh").read_text(), re.M)
    (job.folder / "backup").write_text('#!/bin/sh\necho "$@"\ncat >&2\nexit "$STATUS"\n')
    (job.folder / "backup").chmod(0o755)
    for status, output in [(0, "fine"), (7, "no\0 room"), (8, "€" * 100_000)]:
        done = job.run("/bin/sh", "-c", line, input=output, STATUS=str(status))
        assert (done.returncode, done.stdout, done.stderr) == (status, "", "")
    assert job.letters(2) == {
        "backup failed with status 7\n--all\nno room": HOST,
        "backup failed with status 8\n" + "€" * 66_666: HOST,
    }
    relay.kill()
    done = job.run("/bin/sh", "-c", line, input="no room", STATUS="7", PATIENCE="1s")
    assert done.returncode == 7 and f"127.0.0.1:{relay.port}" in done.stderr and done.stderr.endswith("no room\n")


def test_the_ci_step_posts_the_result_and_keeps_a_branchs_name_as_text(job):
    [step] = yaml.safe_load((EXAMPLES / "ci-step.yml").read_text())
    assert "${{" not in step["run"]

    def run_step(secret):
        contexts = {"${{ secrets.DYAD_KEY }}": secret, "${{ job.status }}": "failure"}
        return job.run(
            *("bash", "-e", "-c", step["run"]),
            **{name: contexts[value] for name, value in step["env"].items()},
            GITHUB_REPOSITORY="acme/app",
            GITHUB_RUN_NUMBER="412",
            GITHUB_REF_NAME='$(id)"`id`',
            GITHUB_SERVER_URL="https://git.invalid",
            GITHUB_RUN_ID="99",
        )

    done = run_step(job.key)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert job.letters(1) == {
        'acme/app build 412 of $(id)"`id`: failure\nhttps://git.invalid/acme/app/actions/runs/99\n': None
    }
    done = run_step("")
    assert done.returncode == 2 and "DYAD_KEY is unset or empty" in done.stderr


def apprise(job, *words, **options):
    return job.run(Path(sys.executable).with_name("apprise"), *words, **options)


def test_apprise_posts_with_a_key_from_the_environment_or_a_file(job):
    (plugins := job.folder / ".config/apprise/plugins").mkdir(parents=True)
    shutil.copy(EXAMPLES / "apprise_dyad.py", plugins)
    long, url = "é" * 100_000, f"dyad://?key-file={quote(str(job.key_file))}&from=my%20nas"
    runs = [
        apprise(job, "dyad://", input=long, DYAD_KEY=job.key),
        apprise(job, "-t", "Backup", "-b", "-h", "-n", "failure", url),
    ]
    assert [(done.returncode, done.stdout + done.stderr) for done in runs] == [(0, ""), (0, "")]
    assert job.letters(2) == {long: None, "[failure] Backup\n-h": "my nas"}


def test_apprise_posts_the_text_and_warns_that_an_attachment_is_left_out(job):
    plugin = EXAMPLES / "apprise_dyad.py"
    done = apprise(job, "-v", "--plugin-path", plugin, "-b", "hi", "--attach", plugin, "dyad://", DYAD_KEY=job.key)
    assert done.returncode == 0 and "holds no attachments" in done.stdout + done.stderr
    assert job.letters(1) == {"hi": None}


def test_apprise_fails_and_says_why_if_nothing_is_left(job):
    for url, env, cause in [
        ("dyad://", {"DYAD_KEY": job.key[:-20]}, "a part of it is missing"),
        (f"dyad://?key={job.key.strip()}", {"DYAD_KEY": job.key}, "the URL takes no key"),
        (f"dyad://{job.key.strip()}", {"DYAD_KEY": job.key}, "the URL takes no key"),
        ("dyad://", {"DYAD_KEY": job.key, "PATH": str(job.folder)}, "cannot run dyad"),
    ]:
        done = apprise(job, "--plugin-path", EXAMPLES / "apprise_dyad.py", "-b", "hi", url, **env)
        said = done.stdout + done.stderr
        assert done.returncode == 1 and cause in said and job.key[20:40] not in said
