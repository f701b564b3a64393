"""Percept-ToMi: inspect eval tasks/percept_tomi.py --model MODEL -T method=picture"""

from typing import Any

from inspect_ai import Task, task

from picture_tom import benchmark_task


@task
def percept_tomi(**arguments: Any) -> Task:
    return benchmark_task("percept_tomi", **arguments)
