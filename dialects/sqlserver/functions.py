"""Which of SQL Server's functions repeat. It has no catalog of them."""

from dialects.functions import STANDARD_SESSION, Functions, names

FUNCTIONS = Functions(
    repeating=names("""
        apply charindex count_big datalength dateadd datediff datefromparts datename datepart
        datetime2 eomonth format isnull json_query json_value len openjson patindex pivot replicate
        stdev str string_agg string_split stuff try_cast try_convert unpivot"""),
    clock=names("getdate getutcdate sysdatetime sysdatetimeoffset sysutcdatetime"),
    bare_surroundings=STANDARD_SESSION | names("sys"),
    system_prefixes=("information_schema", "sys"),
)
