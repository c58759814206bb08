"""What a database's owner can try on SQL Server, which has no list of its statements."""

from dialects.probes import Change
from dialects.sweep import Sweep

_DATABASE = """
CREATE TABLE ##swept (n INT)
CREATE SCHEMA swept
CREATE TYPE swept.t FROM INT
CREATE SYNONYM swept.s FOR digit
CREATE VIEW swept.v AS SELECT 1 AS n
CREATE PROCEDURE ##swept_p AS SELECT 1
CREATE ROLE swept
CREATE USER swept_user WITHOUT LOGIN
CREATE STATISTICS swept ON digit (d)
CREATE QUEUE swept.q
CREATE PARTITION FUNCTION swept (INT) AS RANGE FOR VALUES (1)
CREATE TRIGGER swept ON DATABASE FOR DROP_TABLE AS ROLLBACK
GRANT CONNECT TO guest
SELECT NEXT VALUE FOR ticket
MERGE digit USING parent ON d = id WHEN MATCHED THEN DELETE;
TRUNCATE TABLE child
UPDATE STATISTICS digit
CHECKPOINT
SET CONTEXT_INFO 0x01
EXEC sp_set_session_context 'swept', 1
EXEC sp_addextendedproperty 'swept', 'x'
EXEC sp_getapplock 'swept', 'Exclusive', 'Session', 0
ALTER DATABASE SCOPED CONFIGURATION SET MAXDOP = 3
ALTER DATABASE CURRENT SET ANSI_NULLS ON
ALTER DATABASE CURRENT SET READ_ONLY WITH NO_WAIT
"""
_SERVER = """
CREATE DATABASE swept
CREATE LOGIN swept WITH PASSWORD = 'Swept-0123456789'
CREATE SERVER ROLE swept
CREATE CREDENTIAL swept WITH IDENTITY = 'swept'
CREATE TABLE tempdb.dbo.swept (n INT)
CREATE TRIGGER swept ON ALL SERVER FOR DROP_ENDPOINT AS PRINT 1
CREATE EVENT SESSION swept ON SERVER ADD EVENT sqlserver.error_reported
CREATE SERVER AUDIT swept TO APPLICATION_LOG
CREATE RESOURCE POOL swept
ALTER DATABASE CURRENT SET TRUSTWORTHY ON
EXEC sp_addmessage 70000, 1, 'swept'
EXEC sp_configure 'cost threshold for parallelism', 7
DBCC TRACEON (3604, -1)
DECLARE @me sysname = SUSER_NAME(); EXEC sp_defaultlanguage @me, 'French'
DECLARE @me sysname = SUSER_NAME(); EXEC sp_defaultdb @me, 'tempdb'
"""

SWEEP = Sweep(
    scripts=(_DATABASE, _SERVER),
    server_rights="SELECT permission_name FROM sys.fn_my_permissions(NULL, 'SERVER')"
    " WHERE permission_name NOT IN ('CONNECT SQL', 'VIEW ANY DATABASE')",
    task_state=(
        "SELECT name, type FROM sys.objects WHERE is_ms_shipped = 0 AND parent_object_id = 0",
        "SELECT name FROM sys.schemas WHERE name = 'swept'",
        "SELECT name FROM sys.extended_properties",
        "SELECT name FROM sys.triggers",
        "SELECT name, CAST(value AS NVARCHAR(200)) FROM sys.configurations",
        "SELECT name, CAST(value AS NVARCHAR(200)) FROM sys.database_scoped_configurations",
        "SELECT is_read_only, is_ansi_nulls_on, is_trustworthy_on FROM sys.databases"
        " WHERE database_id = DB_ID()",
        "SELECT OBJECT_ID('tempdb..##swept'), OBJECT_ID('tempdb..##swept_p'), DB_ID('swept'),"
        " OBJECT_ID('tempdb.dbo.swept'), SUSER_ID('swept'), @@LANGUAGE, CONTEXT_INFO()",
        "SELECT message_id FROM sys.messages WHERE message_id > 50000",
    ),
    claims=(
        Change(
            ("EXEC sp_getapplock 'job', 'Exclusive', 'Session', 0",),
            "SELECT APPLOCK_TEST('public', 'job', 'Exclusive', 'Session')",
        ),
    ),
)
