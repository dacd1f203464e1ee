"""The operations that the benchmarks call, and what the upstream answers to them."""

from typing import Any

from msgspec import Struct


class Operation(Struct, frozen=True):
    """A GET."""

    path: str
    arguments: dict[str, str]
    query: str

    def is_answer(self, body: Any) -> bool:
        return bool(body["url"] == f"http://127.0.0.1{self.path.format_map(self.arguments)}")

    def is_invocation(self, result: Any) -> bool:
        return result["statusCode"] == 200 and self.is_answer(result["body"])


GITHUB_LABEL = Operation(
    "/repos/{owner}/{repo}/labels/{name}", {"owner": "acme", "repo": "anvil", "name": "slow"}, "get a label"
)
STRIPE_COUPON = Operation("/v1/coupons/{coupon}", {"coupon": "spring"}, "retrieve a coupon")
