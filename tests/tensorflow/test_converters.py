"""What turns a model's variables into constants must not read device memory as its own."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from reference import device_type, floats
from tensorflow.python.framework import convert_to_constants

X = floats(1, 4)


@pytest.fixture(scope="module")
def model():
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(3)])
    assert device_type(model.weights[0].value.device) == "KERMES"
    return model


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("model"))
    model.export(folder, verbose=False)
    return folder


@pytest.mark.filterwarnings("ignore:(?s).*tf.lite.Interpreter")
@pytest.mark.parametrize("source", ["keras", "saved"])
def test_lite(model, saved, source):
    kind = tf.lite.TFLiteConverter
    converter = kind.from_keras_model(model) if source == "keras" else kind.from_saved_model(saved)
    lite = tf.lite.Interpreter(model_content=converter.convert())
    lite.allocate_tensors()
    lite.set_tensor(lite.get_input_details()[0]["index"], X)
    lite.invoke()
    result = lite.get_tensor(lite.get_output_details()[0]["index"])
    np.testing.assert_allclose(result, model(X), atol=1e-5)


def test_mlir_and_the_next_session_has_the_device(saved):
    text = tf.mlir.experimental.convert_saved_model_v1(saved, "serve", "serve", True, False)
    assert "tensor<4x3xf32>" in text
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        assert "KERMES" in {device.device_type for device in session.list_devices()}


def test_freezing(model):
    function = tf.function(model, autograph=False).get_concrete_function(tf.TensorSpec([1, 4]))
    frozen = convert_to_constants.convert_variables_to_constants_v2(function)
    np.testing.assert_allclose(frozen(tf.constant(X))[0], model(X), atol=1e-5)
