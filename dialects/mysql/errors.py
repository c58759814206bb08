"""Sorts MySQL's errors into kinds, by number."""

from typing import Any, cast

import pymysql

from dialects.errors import ConnectionLost, ErrorKind, SqlError
from dialects.mysql.private_names import as_written

DENIED = (1044, 1045, 1095, 1142, 1143, 1227, 1290, 1345, 1370, 1410, 1419, 3948)

_NUMBERS: dict[ErrorKind, tuple[int, ...]] = {
    "syntax": (1052, 1055, 1060, 1064, 1066, 1111, 1136, 1140, 1149, 1222, 1241, 1248, 1582, 3065),
    "undefined_object": (1049, 1051, 1054, 1072, 1091, 1109, 1146, 1176, 1305, 1360, 1630, 1824),
    "permission": DENIED,
    "constraint": (1022, 1048, 1062, 1169, 1216, 1217, 1364, 1451, 1452, 1586, 1701, 3730, 3819),
    "data": (1242, 1264, 1265, 1292, 1365, 1366, 1406, 1411, 1525, 1690, 3140, 3141, 3143, 3146),
    "timeout": (3024,),
    "limit": (3, 1021, 1026, 1037, 1038, 1041, 1114, 1116, 1153, 1301, 1436, 1473, 1878, 3170, 3636,
        3675, 4081, 4082),
    "no_sql": (1065,),
}  # fmt: skip
_KINDS = {number: kind for kind, numbers in _NUMBERS.items() for number in numbers}
_SHUTTING_DOWN = (1053, 4031)
_CLIENT_ERRORS = range(2000, 3000)


def translate(error: Exception) -> SqlError | ConnectionLost:
    number, message = cast(tuple[Any, Any], (*error.args, None, None)[:2])
    if isinstance(error, pymysql.ProgrammingError) and isinstance(number, str):
        return SqlError("syntax", number)  # the driver's own, about parameters
    known = isinstance(error, pymysql.Error) and isinstance(number, int) and number > 0
    if not known or number in _CLIENT_ERRORS or number in _SHUTTING_DOWN:
        return ConnectionLost(str(message or error))
    return SqlError(_KINDS.get(number, "other"), as_written(str(message)), str(number))
