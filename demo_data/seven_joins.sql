-- The seven joins. Run this from the project's folder.
CREATE TEMP VIEW products FROM 'demo_data/products.csv';
CREATE TEMP VIEW promotions FROM 'demo_data/category_promotions.csv';

SELECT * FROM products INNER JOIN promotions USING (category) ORDER BY category;
SELECT * FROM products LEFT JOIN promotions USING (category) ORDER BY category;
SELECT * FROM products RIGHT JOIN promotions USING (category) ORDER BY category;
SELECT * FROM products FULL JOIN promotions USING (category) ORDER BY category;
SELECT product_name, promotion_name FROM products CROSS JOIN promotions ORDER BY product_id, promotion_id;
SELECT * FROM products LEFT SEMI JOIN promotions USING (category) ORDER BY category;
SELECT * FROM products LEFT ANTI JOIN promotions USING (category) ORDER BY category;
