CREATE TABLE claude_agent_chats (
    chat_id TEXT PRIMARY KEY,
    revision TEXT NOT NULL,
    modified DOUBLE PRECISION NOT NULL,
    waiting_since DOUBLE PRECISION,
    due DOUBLE PRECISION,
    state TEXT NOT NULL
);
CREATE INDEX claude_agent_chats_newest ON claude_agent_chats (modified);
CREATE INDEX claude_agent_chats_waiting ON claude_agent_chats (waiting_since)
    WHERE waiting_since IS NOT NULL;
CREATE INDEX claude_agent_chats_due ON claude_agent_chats (due) WHERE due IS NOT NULL;
CREATE TABLE claude_agent_chat_logs (
    chat_id TEXT NOT NULL,
    log TEXT NOT NULL,
    id BIGINT NOT NULL,
    entry TEXT NOT NULL,
    PRIMARY KEY (chat_id, log, id)
);
CREATE TABLE claude_agent_chat_notices (id INTEGER PRIMARY KEY, notice TEXT NOT NULL);
CREATE TABLE claude_agent_chats_format (version INTEGER NOT NULL);
CREATE TABLE claude_agent_budgets (budget TEXT PRIMARY KEY, spent BIGINT NOT NULL);
CREATE TABLE claude_agent_charges (
    budget TEXT NOT NULL,
    charge_id TEXT NOT NULL,
    charged DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (budget, charge_id)
);
CREATE INDEX claude_agent_charges_oldest ON claude_agent_charges (budget, charged);
CREATE TABLE claude_agent_budgets_format (version INTEGER NOT NULL);
INSERT INTO claude_agent_chats_format VALUES (1);
INSERT INTO claude_agent_chats VALUES ('ada/held', 'XiKXxE3N5on_', 1798279745.1433167, NULL, 5798279745.255005, '{"version":1,"revisions":["yKMMKSapZR_I","V6ZLQG_3gCGT","dFoZR6tpNOKy","7IigLxshQA1v","kfPh9SQIrrcv","z4nzG8IXE_Kz","R6_3P_DCokis","Xm44H88i_Chy","XiKXxE3N5on_"],"title":"Hello","created":1798279743.534975,"modified":1798279745.1433167,"cost_usd":0.0016,"sessions":["9a42f4c3-4b70-47d6-a638-bf5c71e3e656"],"has_conversation":true,"owner":null,"running":null,"queue":[],"requests":{"c72653465472439ca0e2d36262080f1f":{"event":{"id":3,"parent_tool_use_id":null,"tool_use_id":"call_1","tool_name":"refund","type":"approval_asked","request_id":"c72653465472439ca0e2d36262080f1f","tool_input":{"order_id":"A12"}},"answer":null,"pending":{"version":1,"session_id":"9a42f4c3-4b70-47d6-a638-bf5c71e3e656","tool_use_id":"call_1","tool_name":"mcp__local__refund","tool_input":{"order_id":"A12"}},"context":{"user":"ada"}}},"finished_id":8,"expired_id":0,"is_deleted":false}');
INSERT INTO claude_agent_chats VALUES ('ada/cut', '44gMkf_u_hmb', 1798279745.9594846, NULL, 1798279753.95301, '{"version":1,"revisions":["XvI_qeNpmk8p","Szmrnc4BACzi","9WBKA67GreCN","po1fi31fBN21","voSNSXbVjN8G","44gMkf_u_hmb"],"title":"Tidy up","created":1798279745.1680677,"modified":1798279745.9594846,"cost_usd":0.0,"sessions":["85fd1f90-8d72-4d32-841b-57103ec6a90d"],"has_conversation":false,"owner":"77ee4181a9a14cd9a868dab49801bad9","running":{"prompt_id":"790a1f98-bb39-4037-82fb-94e02a9bed34","sent_at":1798279745.1616006,"blocks":[],"context":null,"decides":null,"steers":[],"is_stopped":false},"queue":[{"prompt_id":"76d221d7-0571-4ca3-ad8f-cf381c315868","sent_at":1798279745.9594846,"blocks":[{"type":"text","text":"And then?"}],"context":{"user":"ada"},"decides":null,"steers":[],"is_stopped":false}],"requests":{"9d55dbdb3c6440f0a710ab07d3711715":{"event":{"id":5,"parent_tool_use_id":null,"tool_use_id":"call_2","tool_name":"Bash","type":"approval_asked","request_id":"9d55dbdb3c6440f0a710ab07d3711715","tool_input":{"command":"touch done"},"prompt_id":"790a1f98-bb39-4037-82fb-94e02a9bed34"},"answer":null,"pending":null,"context":null}},"finished_id":0,"expired_id":0,"is_deleted":false}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/held', 'events', 1, '{"type":"turn_started","prompt":"Hello","resumes":false,"id":1,"prompt_id":"a21fb143-0c7d-4dea-8a77-80d200309956"}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/held', 'events', 2, '{"id":2,"parent_tool_use_id":null,"type":"text","text":"Hello, ","message_id":"msg_c81748a0fbbd4aa9b477d4d2","prompt_id":"a21fb143-0c7d-4dea-8a77-80d200309956"}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/held', 'events', 3, '{"id":3,"parent_tool_use_id":null,"type":"text","text":"Ada.","message_id":"msg_c81748a0fbbd4aa9b477d4d2","prompt_id":"a21fb143-0c7d-4dea-8a77-80d200309956"}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/held', 'events', 4, '{"id":4,"parent_tool_use_id":null,"type":"turn_finished","termination_reason":"completed","result":"Hello, Ada.","structured_output":null,"cost_usd":0.0008,"session_id":"9a42f4c3-4b70-47d6-a638-bf5c71e3e656","error":null,"error_type":null,"prompt_id":"a21fb143-0c7d-4dea-8a77-80d200309956"}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/held', 'turns', 4, '{"id":4,"events":[{"type":"turn_started","prompt":"Hello","resumes":false,"id":1,"prompt_id":"a21fb143-0c7d-4dea-8a77-80d200309956"},{"id":3,"parent_tool_use_id":null,"type":"text","text":"Hello, Ada.","message_id":"msg_c81748a0fbbd4aa9b477d4d2","prompt_id":"a21fb143-0c7d-4dea-8a77-80d200309956"},{"id":4,"parent_tool_use_id":null,"type":"turn_finished","termination_reason":"completed","result":"Hello, Ada.","structured_output":null,"cost_usd":0.0008,"session_id":"9a42f4c3-4b70-47d6-a638-bf5c71e3e656","error":null,"error_type":null,"prompt_id":"a21fb143-0c7d-4dea-8a77-80d200309956"}]}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/held', 'events', 5, '{"type":"turn_started","prompt":"Refund A12","resumes":false,"id":5,"prompt_id":"df65913a-dadb-4916-85e5-bcf59e1cda11"}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/held', 'events', 6, '{"id":6,"parent_tool_use_id":null,"tool_use_id":"call_1","tool_name":"refund","type":"tool_started","tool_input":{"order_id":"A12"},"prompt_id":"df65913a-dadb-4916-85e5-bcf59e1cda11"}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/held', 'events', 7, '{"id":7,"parent_tool_use_id":null,"tool_use_id":"call_1","tool_name":"refund","type":"approval_asked","request_id":"c72653465472439ca0e2d36262080f1f","tool_input":{"order_id":"A12"},"prompt_id":"df65913a-dadb-4916-85e5-bcf59e1cda11"}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/held', 'events', 8, '{"id":8,"parent_tool_use_id":null,"type":"turn_finished","termination_reason":"awaiting_approval","result":"","structured_output":null,"cost_usd":0.0008,"session_id":"9a42f4c3-4b70-47d6-a638-bf5c71e3e656","error":null,"error_type":null,"prompt_id":"df65913a-dadb-4916-85e5-bcf59e1cda11"}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/held', 'turns', 8, '{"id":8,"events":[{"type":"turn_started","prompt":"Refund A12","resumes":false,"id":5,"prompt_id":"df65913a-dadb-4916-85e5-bcf59e1cda11"},{"id":6,"parent_tool_use_id":null,"tool_use_id":"call_1","tool_name":"refund","type":"tool_started","tool_input":{"order_id":"A12"},"prompt_id":"df65913a-dadb-4916-85e5-bcf59e1cda11"},{"id":7,"parent_tool_use_id":null,"tool_use_id":"call_1","tool_name":"refund","type":"approval_asked","request_id":"c72653465472439ca0e2d36262080f1f","tool_input":{"order_id":"A12"},"prompt_id":"df65913a-dadb-4916-85e5-bcf59e1cda11"},{"id":8,"parent_tool_use_id":null,"type":"turn_finished","termination_reason":"awaiting_approval","result":"","structured_output":null,"cost_usd":0.0008,"session_id":"9a42f4c3-4b70-47d6-a638-bf5c71e3e656","error":null,"error_type":null,"prompt_id":"df65913a-dadb-4916-85e5-bcf59e1cda11"}]}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/cut', 'events', 1, '{"type":"turn_started","prompt":"Tidy up","resumes":false,"id":1,"prompt_id":"790a1f98-bb39-4037-82fb-94e02a9bed34"}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/cut', 'events', 2, '{"id":2,"parent_tool_use_id":null,"type":"text","text":"One ","message_id":"msg_5d30b57762354a6286fba4eb","prompt_id":"790a1f98-bb39-4037-82fb-94e02a9bed34"}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/cut', 'events', 3, '{"id":3,"parent_tool_use_id":null,"type":"text","text":"moment.","message_id":"msg_5d30b57762354a6286fba4eb","prompt_id":"790a1f98-bb39-4037-82fb-94e02a9bed34"}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/cut', 'events', 4, '{"id":4,"parent_tool_use_id":null,"tool_use_id":"call_2","tool_name":"Bash","type":"tool_started","tool_input":{"command":"touch done"},"prompt_id":"790a1f98-bb39-4037-82fb-94e02a9bed34"}');
INSERT INTO claude_agent_chat_logs VALUES ('ada/cut', 'events', 5, '{"id":5,"parent_tool_use_id":null,"tool_use_id":"call_2","tool_name":"Bash","type":"approval_asked","request_id":"9d55dbdb3c6440f0a710ab07d3711715","tool_input":{"command":"touch done"},"prompt_id":"790a1f98-bb39-4037-82fb-94e02a9bed34"}');
INSERT INTO claude_agent_budgets_format VALUES (1);
INSERT INTO claude_agent_budgets VALUES ('ada', 250000000);
INSERT INTO claude_agent_charges VALUES ('ada', 'first', 1798279745.9699883);
INSERT INTO claude_agent_chat_notices VALUES (20, '["ada/cut","voSNSXbVjN8G",false]');
INSERT INTO claude_agent_chat_notices VALUES (21, '["ada/cut","44gMkf_u_hmb",false]');
