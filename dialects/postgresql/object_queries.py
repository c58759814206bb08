"""Queries for every object. They run with `pg_catalog` alone on the search path.

Each row of `OBJECTS` is a kind, a name, a parent, attributes, details, a definition, and the
name by which SQL reaches the object.
"""

OURS = "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'"
NAME = "CASE n.nspname WHEN 'public' THEN {0}::text ELSE n.nspname || '.' || {0} END"
_FIRST_OID = 16384  # below it is what initdb made


def column_names(relation: str, numbers: str) -> str:
    return f"""ARRAY(SELECT attname FROM unnest({numbers}) WITH ORDINALITY u (number, place)
        JOIN pg_attribute ON attrelid = {relation} AND attnum = number ORDER BY place)"""


def _comment(catalog: str, oid: str, column: str = "0") -> str:
    return f"""'comment', (SELECT description FROM pg_description
        WHERE objoid = {oid} AND classoid = '{catalog}'::regclass AND objsubid = {column})"""


def _sorted(array: str) -> str:
    return f"ARRAY(SELECT unnest({array}) ORDER BY 1)"


def _action(letter: str) -> str:
    return f"""CASE {letter} WHEN 'c' THEN 'CASCADE' WHEN 'n' THEN 'SET NULL'
        WHEN 'd' THEN 'SET DEFAULT' WHEN 'r' THEN CASE WHEN condeferrable THEN 'RESTRICT' END END"""


def _state(letter: str) -> str:
    return f"""'disabled', {letter} = 'D',
        'firing mode', CASE {letter} WHEN 'R' THEN 'REPLICA' WHEN 'A' THEN 'ALWAYS' END"""


_DEFERRAL = "'deferrable', condeferrable, 'initially deferred', condeferred"

_SHARED = f"""
relation AS (
    SELECT c.*, {NAME.format("relname")} AS name, format('%I.%I', nspname, relname) AS reference
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE c.oid >= {_FIRST_OID} AND {OURS}),
routine AS (
    SELECT p.*, {NAME.format("proname")} AS name, format('%I.%I', nspname, proname) AS reference
    FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
    WHERE p.oid >= {_FIRST_OID} AND {OURS}),
own_type AS (
    SELECT t.*, {NAME.format("typname")} AS name
    FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace
    WHERE t.oid >= {_FIRST_OID} AND {OURS} AND (typtype IN ('e', 'd', 'r')
        OR typrelid IN (SELECT oid FROM relation WHERE relkind = 'c')))"""

_TABLES = f"""
SELECT 'table', name, '', json_build_object(
    'unlogged', relpersistence = 'u', 'foreign', relkind = 'f',
    'subject to row security', relrowsecurity, 'forced to row security', relforcerowsecurity,
    'partitioning', CASE relkind WHEN 'p' THEN pg_get_partkeydef(oid) END,
    'partition bound', pg_get_expr(relpartbound, oid),
    'parent tables', ARRAY(SELECT inhparent::regclass::text FROM pg_inherits
        WHERE inhrelid = r.oid ORDER BY inhseqno),
    'storage options', {_sorted("reloptions")},
    'replica identity', CASE relreplident WHEN 'f' THEN 'FULL' WHEN 'n' THEN 'NOTHING'
        WHEN 'i' THEN 'USING INDEX' END,
    'owner', pg_get_userbyid(relowner), {_comment("pg_class", "r.oid")}), NULL::json, '', reference
FROM relation r WHERE relkind IN ('r', 'p', 'f')"""

_COLUMNS = f"""
SELECT 'column', attname::text, name, CASE WHEN relkind IN ('v', 'm')
    THEN json_build_object('default', pg_get_expr(adbin, adrelid),
        {_comment("pg_class", "r.oid", "attnum")})
    ELSE json_build_object(
    'type', format_type(atttypid, atttypmod), 'NOT NULL', attnotnull,
    'collation', CASE WHEN attcollation NOT IN (0, 100) THEN attcollation::regcollation::text END,
    CASE attgenerated WHEN '' THEN 'default' ELSE 'expression' END, pg_get_expr(adbin, adrelid),
    'stored', attgenerated = 's',
    'identity', CASE attidentity WHEN 'a' THEN 'ALWAYS' WHEN 'd' THEN 'BY DEFAULT' END,
    'statistics target', nullif(attstattarget, -1), 'options', {_sorted("attoptions")},
    'storage', nullif(attstorage, (SELECT typstorage FROM pg_type WHERE oid = atttypid)),
    'compression', to_jsonb(a) ->> 'attcompression',
    {_comment("pg_class", "r.oid", "attnum")}) END, NULL, '', ''
FROM relation r JOIN pg_attribute a ON attrelid = r.oid AND attnum > 0 AND NOT attisdropped
LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
WHERE relkind IN ('r', 'p', 'f', 'v', 'm')"""

_VIEWS = f"""
SELECT CASE relkind WHEN 'v' THEN 'view' ELSE 'materialized view' END, name, '', json_build_object(
    'columns', names, 'query', pg_get_viewdef(oid), 'options', {_sorted("reloptions")},
    'unpopulated', NOT relispopulated, 'owner', pg_get_userbyid(relowner),
    {_comment("pg_class", "r.oid")}),
    json_build_object('column types', types), pg_get_viewdef(oid), reference
FROM relation r, LATERAL (
    SELECT array_agg(attname ORDER BY attnum) AS names,
        array_agg(format_type(atttypid, atttypmod) ORDER BY attnum) AS types
    FROM pg_attribute WHERE attrelid = r.oid AND attnum > 0) a
WHERE relkind IN ('v', 'm')"""

# A unique constraint is described by its index, since either does the other's work.
_INDEXES = f"""
SELECT CASE WHEN indisprimary THEN 'primary key' ELSE 'index' END, i.name, t.name,
    json_build_object('keys', keys, 'key options', options, 'included columns', included,
        'unique', indisunique AND NOT indisprimary, 'condition', pg_get_expr(indpred, indrelid),
        'method', (SELECT nullif(amname, 'btree') FROM pg_am WHERE oid = i.relam),
        'NULLS NOT DISTINCT', to_jsonb(x) -> 'indnullsnotdistinct', 'invalid', NOT indisvalid,
        'clustered', indisclustered, 'storage options', {_sorted("i.reloptions")}, {_DEFERRAL},
        'comment', coalesce(obj_description(i.oid, 'pg_class'),
            obj_description(k.oid, 'pg_constraint'))),
    json_build_object('a constraint', contype = 'u'),
    CASE WHEN indisprimary THEN pg_get_constraintdef(k.oid) ELSE pg_get_indexdef(i.oid) END, ''
FROM relation i JOIN pg_index x ON indexrelid = i.oid JOIN relation t ON t.oid = indrelid
LEFT JOIN pg_constraint k ON conindid = i.oid AND conrelid = t.oid AND contype IN ('p', 'u', 'x'),
LATERAL (
    SELECT array_agg(key ORDER BY n) FILTER (WHERE n < indnkeyatts) AS keys,
        array_agg(key ORDER BY key) FILTER (WHERE n >= indnkeyatts) AS included,
        array_agg(concat_ws(' ',
            CASE WHEN indcollation[n] NOT IN (0, 100) THEN indcollation[n]::regcollation::text END,
            (SELECT opcname FROM pg_opclass WHERE oid = indclass[n] AND NOT opcdefault),
            CASE indoption[n] WHEN 1 THEN 'DESC NULLS LAST' WHEN 2 THEN 'NULLS FIRST'
                WHEN 3 THEN 'DESC' END) ORDER BY n) FILTER (WHERE n < indnkeyatts) AS options
    FROM generate_series(0, indnatts - 1) n, pg_get_indexdef(i.oid, n + 1, false) key) parts
WHERE contype IS DISTINCT FROM 'x'"""

_CONSTRAINTS = f"""
SELECT CASE contype WHEN 'f' THEN 'foreign key' WHEN 'c' THEN 'check' ELSE 'exclusion' END,
    conname::text, coalesce(r.name, t.name), json_build_object(
    'columns', CASE contype WHEN 'f' THEN {column_names("conrelid", "conkey")} END,
    'referred table', (SELECT name FROM relation WHERE oid = confrelid),
    'referred columns', {column_names("confrelid", "confkey")},
    'action on delete', {_action("confdeltype")}, 'action on update', {_action("confupdtype")},
    'MATCH FULL', confmatchtype = 'f', 'condition', pg_get_expr(conbin, conrelid),
    'definition', CASE contype WHEN 'x' THEN pg_get_constraintdef(k.oid) END,
    'NO INHERIT', contype = 'c' AND connoinherit, 'NOT VALID', NOT convalidated, {_DEFERRAL},
    'disabled', EXISTS (SELECT FROM pg_trigger WHERE tgconstraint = k.oid AND tgenabled = 'D'),
    {_comment("pg_constraint", "k.oid")}), NULL, pg_get_constraintdef(k.oid), ''
FROM pg_constraint k LEFT JOIN relation r ON r.oid = conrelid
LEFT JOIN own_type t ON t.oid = contypid
WHERE k.oid >= {_FIRST_OID} AND contype IN ('f', 'c', 'x') AND coalesce(r.oid, t.oid) IS NOT NULL"""

_SEQUENCES = f"""
SELECT 'sequence', s.name, '', json_build_object(
    'increment', seqincrement, 'minimum', seqmin, 'maximum', seqmax, 'cyclic', seqcycle,
    'cache', nullif(seqcache, 1), {_comment("pg_class", "s.oid")},
    'column', (SELECT ARRAY[t.name, attname::text] FROM pg_depend
        JOIN relation t ON t.oid = refobjid
        JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
        WHERE classid = 'pg_class'::regclass AND objid = s.oid AND deptype IN ('a', 'i')
            AND refclassid = 'pg_class'::regclass)),
    json_build_object('start', seqstart, 'type', format_type(seqtypid, NULL)), '', reference
FROM relation s JOIN pg_sequence ON seqrelid = s.oid"""

_TRIGGERS = f"""
SELECT 'trigger', tgname::text, r.name, json_build_object(
    'events', array_remove(ARRAY[CASE WHEN tgtype & 8 > 0 THEN 'DELETE' END,
        CASE WHEN tgtype & 4 > 0 THEN 'INSERT' END, CASE WHEN tgtype & 32 > 0 THEN 'TRUNCATE' END,
        CASE WHEN tgtype & 16 > 0 THEN 'UPDATE' END], NULL),
    'body', prosrc, {_state("tgenabled")}, 'deferrable', tgdeferrable,
    'SECURITY DEFINER', prosecdef, 'initially deferred', tginitdeferred,
    {_comment("pg_trigger", "t.oid")}),
    json_build_object('function', {NAME.format("proname")}), pg_get_triggerdef(t.oid),
    format('%I ON %s', tgname, r.reference)
FROM pg_trigger t JOIN relation r ON r.oid = tgrelid JOIN pg_proc p ON p.oid = tgfoid
JOIN pg_namespace n ON n.oid = pronamespace WHERE NOT tgisinternal"""

_RULES = f"""
SELECT 'rule', rulename::text, name, json_build_object(
    'events', ARRAY[CASE ev_type WHEN '2' THEN 'UPDATE' WHEN '3' THEN 'INSERT' ELSE 'DELETE' END],
    {_state("ev_enabled")}), NULL, pg_get_ruledef(w.oid), format('%I ON %s', rulename, reference)
FROM pg_rewrite w JOIN relation r ON r.oid = ev_class WHERE rulename <> '_RETURN'"""

# With no WITH CHECK, a policy holds new rows to its USING.
_POLICIES = f"""
SELECT 'policy', polname::text, name, json_build_object(
    'command', CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE'
        WHEN 'd' THEN 'DELETE' ELSE 'ALL' END, 'restrictive', NOT polpermissive,
    'roles', ARRAY(SELECT CASE id WHEN 0 THEN 'PUBLIC' ELSE pg_get_userbyid(id) END
        FROM unnest(polroles) id),
    'condition', pg_get_expr(polqual, polrelid),
    'write condition', pg_get_expr(
        coalesce(polwithcheck, CASE WHEN polcmd IN ('*', 'w') THEN polqual END), polrelid),
    {_comment("pg_policy", "p.oid")}), NULL,
    pg_get_expr(coalesce(polqual, polwithcheck), polrelid), ''
FROM pg_policy p JOIN relation r ON r.oid = polrelid"""

# SETOF record with OUT arguments is another way to write RETURNS TABLE.
_ROUTINES = f"""
SELECT 'routine', name, '', json_build_object(
    'arguments', ARRAY(SELECT format_type(id, NULL) FROM unnest(proargtypes) id),
    'form', CASE prokind WHEN 'p' THEN 'procedure' WHEN 'a' THEN 'aggregate' END,
    'result', coalesce((SELECT 'TABLE(' || string_agg(
            quote_ident(label) || ' ' || format_type(id, NULL), ', ' ORDER BY place) || ')'
        FROM unnest(proallargtypes, proargmodes, proargnames)
            WITH ORDINALITY u (id, mode, label, place)
        WHERE proretset AND prorettype = 'record'::regtype AND mode IN ('o', 'b')),
        pg_get_function_result(p.oid)),
    'argument defaults', pg_get_expr(proargdefaults, 0),
    'body', CASE WHEN prokind = 'a' THEN (SELECT concat_ws(' ', aggtransfn, aggfinalfn,
            quote_literal(agginitval)) FROM pg_aggregate WHERE aggfnoid = p.oid)
        WHEN prosrc = '' THEN pg_get_functiondef(p.oid) ELSE prosrc END,
    'strict', proisstrict, 'SECURITY DEFINER', prosecdef, 'settings', {_sorted("proconfig")},
    'owner', pg_get_userbyid(proowner), {_comment("pg_proc", "p.oid")}),
    json_build_object('argument modes', proargmodes, 'argument names', proargnames,
        'language', (SELECT lanname FROM pg_language WHERE oid = prolang),
        'volatility', CASE provolatile WHEN 'i' THEN 'IMMUTABLE' WHEN 's' THEN 'STABLE'
            ELSE 'VOLATILE' END, 'parallel safety', proparallel, 'cost', procost, 'rows', prorows),
    CASE prokind WHEN 'a' THEN pg_get_function_arguments(p.oid) ELSE pg_get_functiondef(p.oid) END,
    reference
FROM routine p"""

_TYPES = f"""
SELECT 'type', name, '', json_build_object(
    'labels', ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder),
    'fields', ARRAY(SELECT attname || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute
        WHERE attrelid = typrelid AND NOT attisdropped ORDER BY attnum),
    'type', CASE typtype WHEN 'd' THEN format_type(typbasetype, typtypmod) END,
    'range', (SELECT format_type(rngsubtype, NULL) FROM pg_range WHERE rngtypid = t.oid),
    'NOT NULL', typnotnull, 'default', pg_get_expr(typdefaultbin, 0),
    {_comment("pg_type", "t.oid")}), NULL,
    ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)::text, ''
FROM own_type t"""

_PRIVILEGES = f"""
SELECT 'privileges', name, parent, json_build_object(
    'held', acl::text[], 'usual', acldefault(sort::"char", owner)::text[]), NULL, '', ''
FROM (SELECT '' AS name, name AS parent, relacl AS acl, relowner AS owner,
        CASE relkind WHEN 'S' THEN 's' ELSE 'r' END AS sort FROM relation
    UNION ALL SELECT format('(%s)', attname), name, attacl, relowner, 'c'
        FROM relation r JOIN pg_attribute ON attrelid = r.oid AND NOT attisdropped
    UNION ALL SELECT format('(%s)', oidvectortypes(proargtypes)), name, proacl, proowner, 'f'
        FROM routine WHERE proacl::text <> ARRAY[makeaclitem(10, 10, 'EXECUTE', false)]::text
    UNION ALL SELECT '', name, typacl, typowner, 'T' FROM own_type
    UNION ALL SELECT '', nspname, nspacl, nspowner, 'n' FROM pg_namespace n WHERE {OURS}
    UNION ALL SELECT concat('on new ', CASE defaclobjtype WHEN 'r' THEN 'tables'
            WHEN 'S' THEN 'sequences' WHEN 'f' THEN 'routines' WHEN 'T' THEN 'types'
            ELSE 'schemas' END), coalesce(nspname, ''), defaclacl, defaclrole, 'c'
        FROM pg_default_acl LEFT JOIN pg_namespace n ON n.oid = defaclnamespace) lists
WHERE acl IS NOT NULL"""

_RARE_CATALOGS = """{pg_cast, pg_collation, pg_conversion, pg_event_trigger, pg_foreign_server,
    pg_opclass, pg_operator, pg_publication_rel, pg_ts_config, pg_ts_dict}"""

# Roles belong to the whole server, which a task has to itself only as a superuser.
_REST = f"""
SELECT 'schema', nspname::text, '', json_build_object({_comment("pg_namespace", "n.oid")}),
    NULL, '', '' FROM pg_namespace n WHERE {OURS}
UNION ALL SELECT 'extension', extname::text, '', NULL, NULL, '', ''
    FROM pg_extension WHERE oid >= {_FIRST_OID}
UNION ALL SELECT 'statistics', stxname::text, name, json_build_object('kinds', stxkind,
        'columns', {column_names("stxrelid", "stxkeys")}), NULL, '', ''
    FROM pg_statistic_ext JOIN relation r ON r.oid = stxrelid
UNION ALL SELECT type, identity, '', NULL, NULL, '', ''
    FROM (SELECT DISTINCT classid, objid FROM pg_depend WHERE objid >= {_FIRST_OID}
        AND classid = ANY ('{_RARE_CATALOGS}'::regclass[]::oid[])) d,
        pg_identify_object(classid, objid, 0)
UNION ALL SELECT 'role', rolname::text, '', json_build_object('a superuser', rolsuper,
        'able to log in', rolcanlogin, 'able to create roles', rolcreaterole,
        'able to create databases', rolcreatedb, 'exempt from row security', rolbypassrls,
        'NOINHERIT', NOT rolinherit, 'connection limit', nullif(rolconnlimit, -1),
        'expiry', rolvaliduntil, 'settings', {_sorted("rolconfig")},
        'roles', ARRAY(SELECT pg_get_userbyid(roleid) FROM pg_auth_members WHERE member = r.oid)),
        NULL, '', ''
    FROM pg_roles r WHERE oid >= {_FIRST_OID}
        AND (SELECT rolsuper FROM pg_roles WHERE rolname = session_user)
UNION ALL SELECT 'login', session_user::text, '', NULL, NULL, '', ''"""

OBJECTS = f"WITH {_SHARED} " + " UNION ALL ".join(
    (
        *(_TABLES, _COLUMNS, _VIEWS, _INDEXES, _CONSTRAINTS, _SEQUENCES, _TRIGGERS, _RULES),
        *(_POLICIES, _ROUTINES, _TYPES, _PRIVILEGES, _REST),
    )
)


def _stored(catalog: str, oid: str = "oid", owner: str = "") -> str:
    row = f"(to_jsonb(c) - '{owner}')::text || pg_get_userbyid({owner})" if owner else "c::text"
    return f"SELECT {row} FROM {catalog} c WHERE {oid} >= {_FIRST_OID}"


_STORED = " UNION ALL ".join(
    (
        _stored("pg_class", owner="relowner"),
        _stored("pg_type", owner="typowner"),
        _stored("pg_proc", owner="proowner"),
        _stored("pg_namespace", owner="nspowner") + " OR nspname = 'public'",
        _stored("pg_description", "objoid") + " OR objoid = 2200",  # the schema public
        _stored("pg_attribute", "attrelid"),
        _stored("pg_index", "indexrelid"),
        _stored("pg_sequence", "seqrelid"),
        _stored("pg_inherits", "inhrelid"),
        _stored("pg_depend", "objid"),
        *map(_stored, ("pg_attrdef", "pg_constraint", "pg_trigger", "pg_rewrite", "pg_policy")),
        *map(_stored, ("pg_enum", "pg_default_acl", "pg_statistic_ext")),
    )
)

FINGERPRINT = f"""
SELECT md5(regexp_replace(string_agg(stored, ' '),
    regexp_replace(session_user, '_[^_]*_[^_]*$', '') || '_[a-z0-9_]+', '', 'g'))
FROM ({_STORED}) s (stored)"""
"""A digest of the rows that the catalog is read from, whichever of our roles owns them."""
