"""The entries of the `OrtApi` table that `verify` calls, with their places, which no release has ever changed."""

# For any model. None is newer than release 1.0.
_ALWAYS = {
    "GetErrorMessage": 2,
    "CreateEnv": 3,
    "CreateSession": 7,
    "Run": 9,
    "CreateTensorAsOrtValue": 48,
    "GetTensorMutableData": 51,
    "GetTensorElementType": 60,
    "GetDimensionsCount": 61,
    "GetDimensions": 62,
    "GetTensorTypeAndShape": 65,
    "GetAllocatorWithDefaultOptions": 78,
    "ReleaseSession": 95,
}
# Only for a model that takes or gives strings, sequences, maps or optional values.
_FOR_OTHER_VALUES = {
    "FillStringTensor": 52,
    "GetStringTensorDataLength": 53,
    "GetStringTensorContent": 54,
    "GetValueType": 67,
    "GetValue": 80,
    "GetValueCount": 81,
    "CreateValue": 82,
    "HasValue": 192,
}

API_ENTRIES = frozenset(_ALWAYS)
# A library may lack DisableTelemetryEvents: its error is ignored.
PLACES = _ALWAYS | _FOR_OTHER_VALUES | {"DisableTelemetryEvents": 6}
