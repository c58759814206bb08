SELECT MAX(update_time) FROM information_schema.tables WHERE table_schema = 'staff';
