"""Which of MySQL's functions repeat. It has no catalog of them."""

from dialects.functions import STANDARD_CLOCK, Functions, names

FUNCTIONS = Functions(
    repeating=names("""
        adddate addtime any_value bin bit_and bit_count bit_length bit_or bit_xor conv
        convert_tz cot crc32 date date_add date_format date_sub datediff datetime dayname
        dayofmonth dayofweek dayofyear elt field find_in_set format from_base64 from_days
        from_unixtime group_concat hex hour insert isnull json_array json_array_append
        json_array_insert json_arrayagg json_contains json_contains_path json_depth
        json_extract json_insert json_keys json_length json_merge_patch json_merge_preserve
        json_object json_objectagg json_overlaps json_quote json_remove json_replace
        json_search json_set json_table json_type json_unquote json_valid json_value last_day
        lcase locate makedate maketime md5 microsecond mid minute monthname octet_length ord
        period_add period_diff quarter quote regexp_instr regexp_like regexp_replace
        regexp_substr sec_to_time second sha1 sha2 soundex space std str_to_date strcmp
        subdate substring_index subtime time time_format time_to_sec timediff timestamp
        timestampadd timestampdiff to_base64 to_days to_seconds truncate ucase unhex
        unix_timestamp week weekday weekofyear yearweek"""),
    clock=names("now curdate curtime sysdate"),
    bare_clock=STANDARD_CLOCK | names("utc_date utc_time utc_timestamp"),
    bare_surroundings=names("current_user sys mysql"),
    clock_by_default={"unix_timestamp": 1},
    system_prefixes=("information_schema", "performance_schema"),
)
