<?php
// Usage: php tasks.php TASK, with its argument as JSON on standard input.
define('WP_INSTALLING', $argv[1] === 'install');
$_SERVER['HTTP_HOST'] = substr(getenv('SITE_URL'), strlen('http://'));
require getenv('SITE_FOLDER') . '/root/wp-load.php';
require_once ABSPATH . 'wp-admin/includes/upgrade.php';

function task_install($password)
{
    wp_install('Field Notes', 'admin', 'admin@example.invalid', true, '', $password);
    update_option('permalink_structure', '/%year%/%monthnum%/%postname%/');
    update_option('default_pingback_flag', 0);
    foreach (get_posts(['post_type' => ['post', 'page']]) as $sample) {
        wp_delete_post($sample->ID, true);
    }
}

function stored_id($post)
{
    return get_page_by_path(basename($post['path']), OBJECT, $post['type'])?->ID;
}

function author_id($name)
{
    $login = 'author' . crc32($name);
    $fields = ['user_login' => $login, 'display_name' => $name, 'role' => 'author'];
    return username_exists($login) ?: wp_insert_user($fields + ['user_pass' => wp_generate_password()]);
}

function task_save($posts)
{
    foreach ($posts as $post) {
        if ($id = stored_id($post)) {
            wp_update_post(['ID' => $id, 'post_content' => $post['html']]);
            continue;
        }
        $id = wp_insert_post([
            'post_type' => $post['type'],
            'post_status' => 'publish',
            'post_name' => basename($post['path']),
            'post_title' => $post['title'],
            'post_content' => $post['html'],
            'post_date' => "{$post['day']} 08:00:00",
            'post_author' => author_id($post['author']),
            'post_category' => $post['category'] ? [wp_create_category($post['category'])] : [],
            'tags_input' => $post['tags'],
        ]);
        foreach ($post['comments'] as $text) {
            wp_insert_comment([
                'comment_post_ID' => $id,
                'comment_author' => 'A birder',
                'comment_content' => $text,
                'comment_date' => "{$post['day']} 09:00:00",
            ]);
        }
    }
}

function task_trash($posts)
{
    array_map('wp_trash_post', array_map('stored_id', $posts));
}

// Gives the administrator something of each kind to act on, and every page its "Recent Posts".
function task_finish()
{
    $newest = get_posts()[0]->ID;
    foreach (['0', 'spam', 'trash'] as $state) {
        wp_insert_comment(['comment_post_ID' => $newest, 'comment_content' => "Unread ($state)", 'comment_approved' => $state]);
    }
    wp_insert_post(['post_title' => 'A draft', 'post_author' => 1]);
    wp_trash_post(wp_insert_post(['post_title' => 'A mistake', 'post_author' => 1]));
    $widgets = array_map(fn($number) => "block-$number", range(2, 6));
    wp_set_sidebars_widgets(['sidebar-1' => $widgets]);
    flush_rewrite_rules(false);
}

function task_dump()
{
    global $wpdb;
    $tables = $wpdb->get_col('SHOW TABLES');
    $rows = array_map(fn($table) => $wpdb->get_results("SELECT * FROM $table"), $tables);
    echo json_encode(array_combine($tables, $rows), JSON_INVALID_UTF8_SUBSTITUTE);
}

("task_{$argv[1]}")(json_decode(file_get_contents('php://stdin'), true));
