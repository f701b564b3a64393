"""OpenToM: inspect eval tasks/opentom.py --model MODEL -T method=picture"""

from typing import Any

from inspect_ai import Task, task

from picture_tom import benchmark_task


@task
def opentom(**arguments: Any) -> Task:
    return benchmark_task("opentom", **arguments)
