"""An earlier conversation in which a failed command was diagnosed and fixed."""

FAILING = "sh build.sh"
ERROR = "ld: cannot find -lquokka: undefined reference to quokka_frame_init"
DIAGNOSIS = "The undefined reference to quokka_frame_init means that ld cannot find the vendored quokka library."


def solved_before():
    build = {"tool": "Bash", "input": {"command": FAILING}}
    edit = {"tool": "Edit", "input": {"file_path": "build.sh", "old_string": "cc ", "new_string": "cc -Lvendor "}}
    return [
        {"role": "user", "text": "Please get the release build working."},
        {"role": "assistant", "action": build, "observation": f"Exit code 2\n{ERROR}", "info": {"failed": True}},
        {"role": "assistant", "text": DIAGNOSIS},
        {"role": "assistant", "action": edit, "observation": "The file has been updated."},
        {"role": "assistant", "action": build, "observation": "Built dist/api."},
        {"role": "assistant", "text": "The release build works again, now that build.sh passes -Lvendor."},
    ]
