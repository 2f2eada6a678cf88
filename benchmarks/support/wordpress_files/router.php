<?php
// Logs the request, and rewrites it as WordPress's .htaccess would.
$line = "{$_SERVER['REQUEST_METHOD']} {$_SERVER['REQUEST_URI']}\n";
file_put_contents(getenv('SITE_FOLDER') . '/requests.log', $line, FILE_APPEND);
if (file_exists($_SERVER['DOCUMENT_ROOT'] . rawurldecode(strtok($_SERVER['REQUEST_URI'], '?')))) {
    return false;
}
$_SERVER['PHP_SELF'] = $_SERVER['SCRIPT_NAME'] = '/index.php';
require $_SERVER['DOCUMENT_ROOT'] . '/index.php';
