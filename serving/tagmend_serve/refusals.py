"""Every way in which a request can fail, with its HTTP status."""

from starlette.responses import JSONResponse

STATUS = {
    "bad_request": 400,
    "unauthorized": 401,
    "unknown_model": 404,
    "not_found": 404,
    "method_not_allowed": 405,
    "upload_timeout": 408,
    "request_too_large": 413,
    "too_many_files": 413,
    "image_too_large": 413,
    "unreadable_image": 422,
    "overloaded": 429,
    "client_gone": 499,
    "non_finite_scores": 500,
    "internal_error": 500,
}
HEADERS = {"overloaded": {"Retry-After": "1"}, "unauthorized": {"WWW-Authenticate": "Bearer"}}


class Refusal(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code

    def response(self) -> JSONResponse:
        body = {"error": {"code": self.code, "message": str(self)}}
        return JSONResponse(body, STATUS.get(self.code, STATUS["unreadable_image"]), HEADERS.get(self.code))
