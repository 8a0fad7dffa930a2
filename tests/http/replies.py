def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def refusal(response):
    """The status and code of an error, which must be in the envelope."""
    error = response.json()["error"]
    assert error["message"] and error["hint"]
    return response.status_code, error["code"]
