"""A fitted model as one ONNX graph, with its scaling inside."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR

from dulcet.models.card import LIKABILITY, MERIT, trait_output
from dulcet.training.fitting.predictor import Predictor
from dulcet.training.recipes.parts import Head, Scaling

_OPSET, _IR_VERSION = 17, 8
_ACTIVATIONS = {"tanh": "Tanh", "logistic": "Sigmoid"}


def to_onnx(
    predictor: Predictor, feature_count: int, traits: Mapping[str, Head] | None = None
) -> bytes:
    """The network that `models.card.Card` describes. The same model gives the same bytes."""
    graph = _Graph()
    heads = graph.add("Concat", *map(graph.head, predictor.heads), axis=1)
    for name, columns in ((LIKABILITY, slice(0, 1)), (MERIT, slice(1, None))):
        mixing = predictor.mixing[:, columns]
        graph.output(name, graph.linear(heads, mixing, predictor.offset[columns]), mixing.shape[1])
    for name, head in (traits or {}).items():
        graph.output(trait_output(name), graph.head(head), 1)
    inputs = [_matrix("features", feature_count)]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "dulcet", inputs, graph.outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())


class _Graph:
    """Works in double precision, since a feature's mean can dwarf its spread."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []
        self._features = self.add("Cast", "features", to=TensorProto.DOUBLE)
        # Heads that share a scaling share its nodes.
        self._scaled = cache(self._scale)

    def add(self, operator: str, *inputs: str | ArrayLike, **attributes: int) -> str:
        """Append a node and name its output. An input that is not a name becomes a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"value{len(self.nodes)}"
        node = helper.make_node(operator, names, [output])
        node.attribute.extend(helper.make_attribute(*each) for each in attributes.items())
        self.nodes.append(node)
        return output

    def linear(self, value: str, weights: ArrayLike, bias: ArrayLike) -> str:
        return self.add("Gemm", value, np.asarray(weights, float), np.array(bias, float, ndmin=1))

    def output(self, name: str, value: str, size: int) -> None:
        self.nodes.append(helper.make_node("Cast", [value], [name], to=TensorProto.FLOAT))
        self.outputs.append(_matrix(name, size))

    def head(self, head: Head) -> str:
        scaled = self._scaled(head.scaling)
        parts = [self._regressor(each, scaled) for each in head.regressors]
        total = self.add("Sum", *parts) if len(parts) > 1 else parts[0]
        return self.linear(total, [[head.gain]], head.offset)

    def _scale(self, scaling: Scaling) -> str:
        value = self.add("Gather", self._features, scaling.columns.astype(np.int64), axis=1)
        value = self.add("Mul", self.add("Sub", value, scaling.centre), 1 / scaling.spread)
        value = self.add("Min", self.add("Max", value, -scaling.limit), scaling.limit)
        if balance := scaling.balance:
            guess = self.add("Softmax", self.linear(value, balance.weights, balance.bias))
            value = self.add("Sub", value, self.add("MatMul", guess, balance.shifts))
        return self.add("Mul", value, scaling.weights)

    def _regressor(self, regressor: Any, value: str) -> str:
        if isinstance(regressor, SVR):
            kernel = self._kernel(regressor, value)
            return self.linear(kernel, regressor.dual_coef_.T, regressor.intercept_)
        if isinstance(regressor, MLPRegressor):
            *hidden, last = zip(regressor.coefs_, regressor.intercepts_, strict=True)
            for layer in hidden:
                value = self.add(_ACTIVATIONS[regressor.activation], self.linear(value, *layer))
            return self.linear(value, *last)
        return self.linear(value, regressor.coef_[:, None], regressor.intercept_)

    def _kernel(self, svr: SVR, value: str) -> str:
        vectors, gamma = svr.support_vectors_.T, svr.gamma
        if svr.kernel == "poly":
            return self.add(
                "Pow", self.linear(value, gamma * vectors, svr.coef0), float(svr.degree)
            )
        products = self.linear(value, 2 * gamma * vectors, -gamma * np.square(vectors).sum(axis=0))
        squares = self.add("Mul", value, value)
        length = self.add("MatMul", squares, np.full((len(vectors), 1), gamma))
        return self.add("Exp", self.add("Sub", products, length))

    def _constant(self, value: ArrayLike) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def _matrix(name: str, columns: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["utterances", columns])
