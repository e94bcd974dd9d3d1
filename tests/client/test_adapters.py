import pytest

from scrubjay.client.adapters import adapt


@pytest.mark.parametrize("role", ["tool", "Tool", "toolResult", "function_response", "ipython", "environment"])
def test_a_result_joins_its_call_whatever_its_role_is_called(role):
    call = {"id": "a", "function": {"name": "bash", "arguments": "ls"}}
    messages = [{"role": "assistant", "tool_calls": [call]}, {"role": role, "tool_call_id": "a", "content": "x.py"}]
    assert adapt(messages, "auto") == [{"role": "assistant", "action": "bash: ls", "observation": "x.py"}]
