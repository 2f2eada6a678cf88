<?php
const DB_NAME = 'site', DB_USER = 'root', DB_PASSWORD = '', DB_CHARSET = 'utf8mb4';
const DISABLE_WP_CRON = true, AUTOMATIC_UPDATER_DISABLED = true;
const WP_DEFAULT_THEME = 'twentytwentyone';
define('DB_HOST', 'localhost:' . getenv('SITE_FOLDER') . '/mariadb.sock');
define('WP_HOME', getenv('SITE_URL'));
define('WP_SITEURL', WP_HOME);
$table_prefix = 'wp_';
require_once __DIR__ . '/wp-settings.php';
