"""A FastAPI app that echoes the parsed request. Prints its URL before serving."""

import socket
from enum import StrEnum
from typing import Annotated, Any, Literal

import uvicorn
from fastapi import Depends, FastAPI, Form, Header, HTTPException, Query, UploadFile
from fastapi.security import OAuth2PasswordBearer, OAuth2PasswordRequestForm
from pydantic import BaseModel, Field

TOKEN = "test-token-for-ann"

app = FastAPI(title="Bakery")
bearer_scheme = OAuth2PasswordBearer(tokenUrl="token", scheme_name="login")


class Size(StrEnum):
    SMALL = "small"
    LARGE = "large"


class Address(BaseModel):
    city: str
    floor: int | None


class Customer(BaseModel):
    name: str
    address: Address


class Cake(BaseModel):
    kind: Literal["cake"]
    layers: int = Field(gt=0)


class Loaf(BaseModel):
    kind: Literal["loaf"]
    sliced: bool


class Line(BaseModel):
    item: Cake | Loaf = Field(discriminator="kind")
    size: Size


class Order(BaseModel):
    customer: Customer
    lines: list[Line]


def check_token(token: Annotated[str, Depends(bearer_scheme)]) -> None:
    if token != TOKEN:
        raise HTTPException(401)


@app.post("/token")
def log_in(form: Annotated[OAuth2PasswordRequestForm, Depends()]) -> dict[str, str]:
    if (form.username, form.password) != ("ann", "rye & salt+1"):
        raise HTTPException(401)
    return {"access_token": TOKEN, "token_type": "bearer"}


@app.post("/orders", dependencies=[Depends(check_token)])
def place_order(order: Order) -> Order:
    return order


@app.get("/shelves/{size}")
def find(
    size: Size,
    tag: Annotated[list[str] | None, Query()] = None,
    limit: int | None = None,
    x_branch: Annotated[str | None, Header()] = None,
) -> dict[str, Any]:
    return {"size": size, "tag": tag, "limit": limit, "branch": x_branch}


@app.post("/photos", dependencies=[Depends(check_token)])
def upload(photos: list[UploadFile], caption: Annotated[str, Form()]) -> dict[str, Any]:
    results = [[photo.filename, photo.content_type, photo.file.read().hex()] for photo in photos]
    return {"caption": caption, "photos": results}


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
